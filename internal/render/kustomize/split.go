package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/render/document"
)

// Kustomize compares each object of a build with every other, so its time grows with the square of their number.
// But most of its steps let one object bear on another only through a name that one of them spells out. A large build
// of such steps is run in parts, each with all that its objects name, and their outputs are joined.

// partSize is about where kustomize's searches start to cost more than another build does.
const partSize = 50

// split returns builds that together give what this one gives, or none if that is unsure or would save no time.
func (b *bundle) split(size int) []*bundle {
	most := 0
	for name, isResource := range b.Resources {
		if isResource {
			most += 1 + bytes.Count(b.Files[name], []byte("\n---"))
		}
	}
	if most < 4*size {
		return nil
	}
	o, ok := b.outline()
	if !ok {
		return nil
	}
	// What a kustomization or a patch names may be needed by any object.
	shared := o.reach(map[*piece]bool{}, o.always...)
	for name := range o.named {
		o.reach(shared, o.byName[name]...)
	}
	var groups []map[*piece]bool
	done, work := map[*piece]bool{}, 0
	for next := o.pieces; len(next) > 0; {
		group := maps.Clone(shared)
		for ; len(next) > 0 && len(group) < len(shared)+max(size, len(shared)); next = next[1:] {
			if !done[next[0]] {
				o.reach(group, next[0])
			}
		}
		maps.Copy(done, group)
		count := len(group) + o.generated
		if work += count * count; work > len(o.pieces)*len(o.pieces)/2 {
			return nil
		}
		groups = append(groups, group)
	}
	parts := make([]*bundle, len(groups))
	for i, group := range groups {
		parts[i] = o.part(group)
	}
	return parts
}

// reach adds pieces to a group, with all that they name at any remove.
func (o *outline) reach(group map[*piece]bool, pieces ...*piece) map[*piece]bool {
	followed := map[string]bool{}
	for pieces = slices.Clone(pieces); len(pieces) > 0; pieces = pieces[1:] {
		if p := pieces[0]; !group[p] {
			group[p] = true
			for word := range p.words {
				if named := o.byName[word]; named != nil && !followed[word] {
					followed[word], pieces = true, append(pieces, named...)
				}
			}
		}
	}
	return group
}

// part is the build of a group. Its kustomizations leave out the files and directories that give it nothing.
func (o *outline) part(group map[*piece]bool) *bundle {
	part := *o.bundle
	part.Files = maps.Clone(o.others)
	for _, p := range slices.SortedFunc(maps.Keys(group), func(a, b *piece) int { return a.index - b.index }) {
		if _, started := part.Files[p.file]; started {
			part.Files[p.file] = append(part.Files[p.file], "---\n"...)
		}
		part.Files[p.file] = append(part.Files[p.file], p.text...)
	}
	var keep func(*layer) bool
	keep = func(l *layer) bool {
		dropped := map[string]bool{}
		needed := l.always
		for _, e := range l.entries {
			_, has := part.Files[e.file]
			if e.inner != nil {
				has = keep(e.inner)
			}
			needed, dropped[e.path] = needed || has, !has
		}
		if needed {
			part.Files[l.file] = l.without(dropped)
		}
		return needed
	}
	keep(o.top)
	return &part
}

func (l *layer) without(dropped map[string]bool) []byte {
	fields := maps.Clone(l.fields)
	for key, list := range l.lists {
		fields[key], _ = json.Marshal(slices.DeleteFunc(slices.Clone(list), func(path string) bool { return dropped[path] }))
	}
	text, _ := json.Marshal(fields) // It was all read from JSON.
	return text
}

type identity struct{ apiVersion, kind, namespace, name string }

// buildParts joins the outputs of parts, in kustomize's order. It reports false if one fails, or two disagree.
func buildParts(parts []*bundle) ([]document.Document, bool) {
	joined := map[identity]document.Document{}
	for _, part := range parts {
		documents, err := part.buildWhole()
		if err != nil {
			return nil, false
		}
		for _, d := range documents {
			id := identity{d.APIVersion, d.Kind, d.Namespace, d.Name}
			if other, ok := joined[id]; ok && !bytes.Equal(other.Text, d.Text) {
				return nil, false
			}
			joined[id] = d
		}
	}
	if len(joined) == 0 {
		return nil, false
	}
	rank, err := rankKinds(slices.Collect(maps.Keys(joined)))
	return slices.SortedFunc(maps.Values(joined), func(a, b document.Document) int {
		return cmp.Or(rank[identity{apiVersion: a.APIVersion, kind: a.Kind}]-rank[identity{apiVersion: b.APIVersion, kind: b.Kind}], strings.Compare(sortKey(a), sortKey(b)))
	}), err == nil
}

// sortKey orders the objects of one kind.
func sortKey(d document.Document) string { return cmp.Or(d.Namespace, "~X") + "|" + d.Name }

// rankKinds has kustomize sort one object of each kind.
func rankKinds(ids []identity) (map[identity]int, error) {
	rank := map[identity]int{}
	var samples []byte
	for _, id := range ids {
		kind := identity{apiVersion: id.apiVersion, kind: id.kind}
		if _, seen := rank[kind]; !seen {
			rank[kind], samples = 0, fmt.Appendf(samples, "---\n{apiVersion: %q, kind: %q, metadata: {name: a}}\n", id.apiVersion, id.kind)
		}
	}
	sorted, err := (&bundle{
		Root:  "/a",
		Files: map[string][]byte{"/a/kustomization.yaml": []byte("resources: [a]"), "/a/a": samples},
		Real:  map[string]string{"/a": "/a", "/a/a": "/a/a", "/a/kustomization.yaml": "/a/kustomization.yaml"},
	}).run(false)
	for i, d := range sorted {
		rank[identity{apiVersion: d.APIVersion, kind: d.Kind}] = i
	}
	return rank, err
}
