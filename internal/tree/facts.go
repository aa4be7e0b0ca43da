package tree

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // It is git's name for a content.
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"sync"
)

// mostRecords is the count of contents past which those that a run did not ask about are dropped.
const mostRecords = 50000

// Fact is something that follows from a file's text alone. It is worked out once for each of git's hashes,
// so a run that recalls an earlier one's facts opens only the files that have changed since.
// Facts can be read from the cache without knowing their files, so none may hold a secret.
type Fact struct {
	index int
	of    func(text []byte) string
}

var factCount int

// NewFact defines a fact, where "" means that there is nothing to tell. Call it only to set a variable of a package.
func NewFact(of func(text []byte) string) Fact {
	factCount++
	return Fact{factCount - 1, of}
}

// NewMark is NewFact for something that is true or false.
func NewMark(holds func(text []byte) bool) Fact {
	return NewFact(func(text []byte) string {
		if holds(text) {
			return "yes"
		}
		return ""
	})
}

// Holding marks the files that hold a word.
func Holding(word string) Fact {
	return NewMark(func(text []byte) bool { return bytes.Contains(text, []byte(word)) })
}

// facts holds what is known of the contents of a repository, by git's hash.
type facts struct {
	mutex   sync.Mutex
	records map[string]*record
}

type record struct {
	// Known has a bit for each fact, and Values holds those that are not empty.
	Known  uint64
	Values map[int]string
	used   bool
	// source is the file that this run learnt something from.
	source *file
}

// Fact tells a fact of a file. One that cannot be read has none: whoever needs the file reports that.
func (t *Tree) Fact(fact Fact, name string) string {
	f := t.listed(name)
	if f == nil || f.isLink() || f.blob == "" || f.filtered || t.disk == nil {
		text, err := t.ReadFile(name)
		if err != nil {
			return ""
		}
		return fact.of(text)
	}
	all := &t.disk.facts
	all.mutex.Lock()
	defer all.mutex.Unlock()
	r := all.records[f.blob]
	if r == nil {
		r = &record{}
		all.records[f.blob] = r
	}
	if r.used = true; r.Known&(1<<fact.index) != 0 {
		return r.Values[fact.index]
	}
	all.mutex.Unlock()
	text, err := f.read()
	value := fact.of(text)
	all.mutex.Lock()
	if err != nil {
		return ""
	}
	if r.Known, r.source = r.Known|1<<fact.index, f; value != "" {
		if r.Values == nil {
			r.Values = map[int]string{}
		}
		r.Values[fact.index] = value
	}
	return value
}

// Having lists, in order, the YAML and JSON files of which a fact has something to tell.
func (t *Tree) Having(fact Fact) (names []string) {
	for _, name := range t.Files() {
		if extension := path.Ext(name); extension != ".yaml" && extension != ".yml" && extension != ".json" {
			continue
		}
		if t.Fact(fact, name) != "" {
			names = append(names, name)
		}
	}
	return names
}

// Recall takes what Learnt gave in an earlier run of the same program. Call it before any fact is asked for.
func (t *Tree) Recall(learnt []byte) {
	var records map[string]*record
	if gob.NewDecoder(bytes.NewReader(learnt)).Decode(&records) == nil && records != nil {
		t.disk.facts.records = records
	}
}

// Learnt gives the facts of a directory and its revisions for a later run, or nil if none is new.
func (t *Tree) Learnt() []byte {
	all := &t.disk.facts
	all.mutex.Lock()
	defer all.mutex.Unlock()
	kept, grew := maps.Clone(all.records), false
	for blob, r := range all.records {
		// A file may have been saved since git looked at it.
		if r.source != nil && !r.source.hasItsHash() || !r.used && len(all.records) > mostRecords {
			delete(kept, blob)
		} else if r.source != nil {
			grew = true
		}
	}
	var learnt bytes.Buffer
	if !grew || gob.NewEncoder(&learnt).Encode(kept) != nil {
		return nil
	}
	return learnt.Bytes()
}

func (f *file) hasItsHash() bool {
	content, _ := f.read() // A fact has been read from it.
	hash := sha1.New()     //nolint:gosec // It is git's name for a content.
	if len(f.blob) == 2*sha256.Size {
		hash = sha256.New()
	}
	_, _ = fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil)) == f.blob
}
