package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/git"
)

const (
	gitSymlink   = "120000"
	gitSubmodule = "160000"
)

// disk is a working directory. Each file is read once, so that a run sees one version of it.
type disk struct {
	root       string
	files      map[string]*file
	submodules map[string]*disk
	// copyOf is the commit that the index records, for a submodule whose files have no repository.
	copyOf   string
	unlisted sync.Map
	facts    facts
}

func newDisk(root string) *disk {
	return &disk{root: root, files: map[string]*file{}, submodules: map[string]*disk{}, facts: facts{records: map[string]*record{}}}
}

// Dir opens a directory, after finishing any write that was cut short there.
func Dir(ctx context.Context, dir string) (*Tree, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, fault.Usage("open directory: %w", err)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fault.Usage("%s is not a directory", dir)
	}
	if err := recoverWrite(root); err != nil {
		return nil, err
	}
	d := newDisk(root)
	// Git lists nothing outside a checkout, or in a directory that it ignores.
	if err := d.askGit(ctx); err != nil || len(d.files) == 0 {
		clear(d.files)
		if err := d.walk("."); err != nil {
			return nil, fmt.Errorf("list %s: %w", dir, err)
		}
	}
	return newTree(d.files, nil, d), ctx.Err()
}

func (d *disk) askGit(ctx context.Context) error {
	var dirty, filtered string
	var dirtyErr, filteredErr error
	var wg sync.WaitGroup
	wg.Go(func() {
		dirty, dirtyErr = git.Run(ctx, d.root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
	})
	index, err := git.Run(ctx, d.root, "ls-files", "-z", "-v", "--stage")
	if strings.Contains(index, ".gitattributes\x00") || !d.isTop() {
		filtered, filteredErr = git.Run(ctx, d.root, "ls-files", "-z", "--", ":(exclude,attr:!filter)")
	}
	wg.Wait()
	if err = errors.Join(err, dirtyErr, filteredErr); err != nil {
		return err
	}
	var unknown []string
	absent, submodules := map[string]*file{}, map[string]string{}
	for row := range strings.SplitSeq(index, "\x00") {
		meta, name, _ := strings.Cut(row, "\t")
		switch fields := strings.Fields(meta); {
		case len(fields) < 3:
		case fields[1] == gitSubmodule:
			submodules[name] = fields[2]
		case strings.EqualFold(fields[0], "S") && d.stat(name) == nil:
			absent[name] = &file{mode: gitMode(fields[1]), blob: fields[2]}
		case fields[0] != "H": // Git was told not to look at it, or it is being merged.
			unknown = append(unknown, name)
		default:
			d.files[name] = d.open(name, gitMode(fields[1]), fields[2])
		}
	}
	for name := range strings.SplitSeq(filtered, "\x00") {
		if f := d.files[name]; f != nil {
			f.filtered = true
		}
	}
	for _, name := range append(unknown, strings.Split(dirty, "\x00")...) {
		if name == "" || submodules[name] != "" {
			continue
		}
		delete(d.files, name)
		if err := d.walk(path.Clean(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	d.addSparse(ctx, absent)
	for dir, commit := range submodules {
		d.addSubmodule(ctx, dir, commit)
	}
	return nil
}

// isTop reports whether the directory is the top of its checkout.
func (d *disk) isTop() bool {
	_, err := os.Lstat(filepath.Join(d.root, ".git"))
	return err == nil
}

func gitMode(mode string) fs.FileMode {
	switch mode {
	case gitSymlink:
		return fs.ModeSymlink
	case "100755":
		return 0o755
	}
	return 0o644
}

func (d *disk) walk(from string) error {
	return filepath.WalkDir(filepath.Join(d.root, from), func(full string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name := entry.Name(); full != d.root &&
			(name == ".git" || name == ".terraform" || name == ".terragrunt-cache" || name == journalDir) {
			if entry.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		if entry.IsDir() {
			return nil
		}
		name, err := filepath.Rel(d.root, full)
		if f := d.stat(name); err == nil && f != nil {
			d.files[filepath.ToSlash(name)] = f
		}
		return err
	})
}

func (d *disk) stat(name string) *file {
	info, err := os.Lstat(filepath.Join(d.root, name))
	if err != nil || info.Mode().Type()&^fs.ModeSymlink != 0 {
		return nil
	}
	return d.open(name, info.Mode(), "")
}

// ignored finds a file that git ignores. Every revision shares those, as local state and variables.
func (d *disk) ignored(name string) *file {
	if d.files[name] != nil {
		return nil
	}
	f, ok := d.unlisted.Load(name)
	if !ok {
		f, _ = d.unlisted.LoadOrStore(name, d.stat(name))
	}
	return f.(*file)
}

func (d *disk) open(name string, mode fs.FileMode, blob string) *file {
	return &file{mode: mode, blob: blob, read: sync.OnceValues(func() ([]byte, error) {
		if mode&fs.ModeSymlink != 0 {
			target, err := os.Readlink(filepath.Join(d.root, name))
			return []byte(target), errors.Unwrap(err)
		}
		// Git has vouched for the content, so the slow walk down from the root is not needed.
		if blob != "" {
			return readOpened(os.Open(filepath.Join(d.root, name)))
		}
		return readInRoot(d.root, name)
	})}
}

func readInRoot(root, name string) ([]byte, error) { return readOpened(os.OpenInRoot(root, name)) }

// readOpened leaves the path out of its errors, since callers name the file as the user knows it.
func readOpened(f *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if info.Size() > MaxFileSize {
		return nil, ErrTooLarge
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(f, content)
	return content, err
}
