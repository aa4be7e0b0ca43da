// Package tree gives immutable views of a repository, edits to them, and the one write that ends a run.
//
// Names are slash-separated and relative to the root, which is ".". Nothing outside the root can be reached,
// through "..", an absolute path or a symlink.
package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// MaxFileSize is the largest file that a tree reads.
const MaxFileSize = 64 << 20

const maxLinks = 40

var (
	// ErrOutside is the cause when a name leads out of the tree.
	ErrOutside = errors.New("leads outside the repository")
	// ErrTooLarge is the cause when a file is past MaxFileSize.
	ErrTooLarge = fmt.Errorf("is larger than the limit of %d MiB for one file", MaxFileSize>>20)
)

// file is a regular file, or a symlink whose content is its target.
type file struct {
	mode fs.FileMode
	// blob is git's name for the content, where git knows it.
	blob string
	read func() ([]byte, error)
	// sparse is set when git has the file, and the disk does not.
	sparse bool
	// filtered is set when a program such as git-crypt turns the blob into what is on the disk.
	filtered bool
}

func inMemory(mode fs.FileMode, content []byte) *file {
	return &file{mode: mode, read: func() ([]byte, error) { return content, nil }}
}

func (f *file) isLink() bool { return f.mode&fs.ModeSymlink != 0 }

// Tree is safe for concurrent use. Callers must not change the slices that it returns.
type Tree struct {
	// files holds all files or, above a parent, those that differ, with nil for a deleted one.
	files  map[string]*file
	parent *Tree
	// disk is the working directory behind this tree, if any.
	disk *disk

	names func() []string
	dirs  func() map[string][]string
}

func newTree(files map[string]*file, parent *Tree, d *disk) *Tree {
	t := &Tree{files: files, parent: parent, disk: d}
	t.names = sync.OnceValue(t.listNames)
	t.dirs = sync.OnceValue(t.listDirs)
	if parent != nil && !t.addsOrDeletes() {
		t.names, t.dirs = parent.names, parent.dirs
	}
	return t
}

// Memory makes a tree of the given files. A nil map gives the empty tree.
func Memory[Content string | []byte](contents map[string]Content) *Tree {
	files := make(map[string]*file, len(contents))
	for name, content := range contents {
		files[path.Clean(name)] = inMemory(0o644, []byte(content))
	}
	return newTree(files, nil, nil)
}

// Empty is the tree with no files.
func Empty() *Tree { return newTree(nil, nil, nil) }

func (t *Tree) addsOrDeletes() bool {
	for name, f := range t.files {
		if f == nil || t.parent.listed(name) == nil {
			return true
		}
	}
	return false
}

func (t *Tree) listed(name string) *file {
	for ; t != nil; t = t.parent {
		if f, ok := t.files[name]; ok {
			return f
		}
	}
	return nil
}

func (t *Tree) lookup(name string) *file {
	if f := t.listed(name); f != nil || t.disk == nil {
		return f
	}
	return t.disk.ignored(name)
}

func (t *Tree) listNames() []string {
	names := slices.Collect(maps.Keys(t.files))
	if t.parent != nil {
		names = append(names, t.parent.Files()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return t.listed(name) == nil })
}

func (t *Tree) listDirs() map[string][]string {
	dirs := map[string][]string{".": nil}
	for _, name := range t.Files() {
		for known := false; !known; name = path.Dir(name) {
			dir := path.Dir(name)
			_, known = dirs[dir]
			dirs[dir] = append(dirs[dir], path.Base(name))
		}
	}
	for _, entries := range dirs {
		slices.Sort(entries)
	}
	return dirs
}

// Root is the directory on disk behind the tree, or "" if there is none.
func (t *Tree) Root() string {
	if t.disk == nil {
		return ""
	}
	return t.disk.root
}

// Files lists the files and symlinks in order. Files that git ignores are left out, but can be read by name.
func (t *Tree) Files() []string { return t.names() }

// Under lists the files below dir, in order, without following symlinks.
func (t *Tree) Under(dir string) []string {
	names := t.Files()
	if dir = path.Clean(dir); dir == "." {
		return names
	}
	start, _ := slices.BinarySearch(names, dir+"/")
	end, _ := slices.BinarySearch(names, dir+"0") // '0' follows '/'.
	return names[start:end:end]
}

// Resolve follows symlinks. It returns the real name, which need not exist, and the links on the way:
// a change to any of those changes what name means.
func (t *Tree) Resolve(name string) (real string, links []string, err error) {
	refuse := func(err error) (string, []string, error) {
		return "", links, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if path.IsAbs(name) {
		return refuse(ErrOutside)
	}
	real = path.Clean(name)
	if f := t.listed(real); f != nil && !f.isLink() {
		return real, nil, nil
	}
	// A directory that holds a listed file has no link above it.
	dir, last := path.Dir(real), path.Base(real)
	rest := []string{last}
	if _, listed := t.dirs()[dir]; !listed {
		dir, rest = ".", strings.Split(real, "/")
	}
	for real = dir; len(rest) > 0; {
		next := path.Join(real, rest[0])
		if next == ".." || strings.EqualFold(rest[0], ".git") {
			return refuse(ErrOutside)
		}
		rest = rest[1:]
		var f *file
		if _, isDir := t.dirs()[next]; !isDir {
			f = t.lookup(next)
		}
		if f == nil || !f.isLink() {
			real = next
			continue
		}
		target, err := f.read()
		links = append(links, next)
		switch {
		case err != nil:
			return refuse(err)
		case path.IsAbs(string(target)):
			return refuse(ErrOutside)
		case len(links) > maxLinks:
			return refuse(errors.New("symlinks form a cycle"))
		}
		rest = append(strings.Split(string(target), "/"), rest...)
	}
	return real, links, nil
}

// ReadFile returns a file's bytes as they are stored. The error for a missing one matches fs.ErrNotExist.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	real, _, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	f := t.lookup(real)
	if f == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	content, err := f.read()
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return content, nil
}

// IsFile reports whether name leads to a file.
func (t *Tree) IsFile(name string) bool {
	real, _, err := t.Resolve(name)
	return err == nil && t.lookup(real) != nil
}

// IsLink reports whether name itself is a symlink.
func (t *Tree) IsLink(name string) bool {
	f := t.lookup(name)
	return f != nil && f.isLink()
}

// IsDir reports whether name leads to a directory that holds a file.
func (t *Tree) IsDir(name string) bool {
	_, err := t.ReadDir(name)
	return err == nil
}

// ReadDir lists the names in a directory, in order.
func (t *Tree) ReadDir(name string) ([]string, error) {
	real, _, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	entries, ok := t.dirs()[real]
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return entries, nil
}

// Changed lists the files that were added, deleted or changed between two trees, in order.
func Changed(base, head *Tree) []string {
	var changed []string
	for _, name := range head.Files() {
		if !same(base.listed(name), head.listed(name)) {
			changed = append(changed, name)
		}
	}
	for _, name := range base.Files() {
		if head.listed(name) == nil {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

// same takes a file that cannot be read as changed, so that whoever needs it meets the error.
func same(a, b *file) bool {
	switch {
	case a == b:
		return true
	case a == nil || b == nil || a.isLink() != b.isLink():
		return false
	case a.blob != "" && b.blob != "":
		return a.blob == b.blob
	}
	left, errLeft := a.read()
	right, errRight := b.read()
	return errLeft == nil && errRight == nil && bytes.Equal(left, right)
}

// Within reports whether name is dir or lies below it.
func Within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir) && name[len(dir)] == '/'
}
