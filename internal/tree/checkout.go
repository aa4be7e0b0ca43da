package tree

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sebumi/sebumi/internal/fault"
)

// addSparse adds the files that git has and a sparse checkout leaves off the disk. They are read when first needed:
// those that a search opens all at once, and any other by itself, since a sparse checkout often hides large ones.
func (d *disk) addSparse(ctx context.Context, absent map[string]*file) {
	ctx = context.WithoutCancel(ctx)
	stored := map[string]*file{}
	searched := func(name string) bool {
		return slices.Contains([]string{".yaml", ".yml", ".json", ".tf", ".tfvars", ".hcl"}, path.Ext(name))
	}
	for name, f := range absent {
		if searched(name) {
			stored[name] = &file{mode: f.mode, blob: f.blob}
		}
	}
	readSearched := sync.OnceValue(func() error { return readBlobs(ctx, d.root, slices.Collect(maps.Values(stored))) })
	for name, f := range absent {
		f.read = sync.OnceValues(func() (_ []byte, err error) {
			from := stored[name]
			if from != nil {
				err = readSearched()
			} else {
				from = &file{mode: f.mode, blob: f.blob}
				err = readBlobs(ctx, d.root, []*file{from})
			}
			if err != nil {
				return nil, fault.Unavailable("is outside the sparse checkout, and git cannot give it: %w", err)
			}
			return from.read()
		})
		f.sparse, d.files[name] = true, f
	}
}

// addSubmodule adds the files of a submodule as they are on the disk.
func (d *disk) addSubmodule(ctx context.Context, dir, commit string) {
	inner := newDisk(filepath.Join(d.root, dir))
	if !inner.isTop() || inner.askGit(ctx) != nil {
		// A copy of a checkout, as in a container, may have the files without their repository.
		inner = newDisk(inner.root)
		if err := inner.walk("."); err != nil || len(inner.files) == 0 {
			d.files[dir] = absentSubmodule(dir, commit)
			return
		}
		inner.copyOf = commit
	}
	d.submodules[dir] = inner
	addUnder(d.files, dir, inner.files)
}

// submoduleAt gives the files of a submodule at a commit, under their names in the outer repository.
func (d *disk) submoduleAt(ctx context.Context, dir, commit string, into map[string]*file) {
	switch inner := d.submodules[dir]; {
	case inner != nil && inner.copyOf == commit:
		addUnder(into, dir, inner.files)
		return
	case inner != nil && inner.copyOf == "":
		if files, err := readCommit(ctx, inner, nil, commit); err == nil {
			addUnder(into, dir, files)
			return
		}
	}
	into[dir] = absentSubmodule(dir, commit)
}

// absentSubmodule stands for a commit that the checkout lacks. As a symlink that cannot be read, it is among the reads of
// whatever names a file below it, and it changes when the submodule moves.
func absentSubmodule(dir, commit string) *file {
	return &file{mode: fs.ModeSymlink, blob: commit, read: func() ([]byte, error) {
		return nil, fault.Unavailable("the submodule %s is not checked out with its commit %.12s: "+
			"run `git submodule update --init` with no --depth, or set `submodules: true` on actions/checkout", dir, commit)
	}}
}

func addUnder(to map[string]*file, dir string, from map[string]*file) {
	for name, f := range from {
		to[dir+"/"+name] = f
	}
}

// IsIgnored reports whether a file is on the disk, but is kept out of git, so that no deployer would get it.
func (t *Tree) IsIgnored(name string) bool {
	return !strings.HasSuffix(name, "/") && t.listed(name) == nil && t.lookup(name) != nil
}
