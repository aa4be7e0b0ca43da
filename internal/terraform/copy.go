package terraform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/tree"
)

const lockFile = ".terraform.lock.hcl"

// sandbox is a private copy of a repository, in which one program runs on one root.
type sandbox struct {
	*Runner
	root    *Root
	program program
	// dir holds the copy, in repository, and beside it the plan file.
	dir, repository string
	// cwd is the directory of the repository that commands run in.
	cwd string
	// files reaches nothing outside the copy.
	files *os.Root
	// rehearsal is set when state and cluster are throwaway ones.
	rehearsal *rehearsal
	// stale lists the providers whose entries in the lock file had to be dropped.
	stale []string
}

// open copies the whole tree, since a provider or a script may read any of it.
func (r *Runner) open(root *Root, p program) (*sandbox, error) {
	dir, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		return nil, err
	}
	s := &sandbox{Runner: r, root: root, program: p, cwd: root.Path, dir: dir, repository: filepath.Join(dir, "repository")}
	if err = os.Mkdir(s.repository, 0o700); err == nil {
		s.files, err = os.OpenRoot(s.repository)
	}
	if err != nil {
		return nil, err
	}
	if err := s.fill(); err != nil {
		s.close()
		return nil, fmt.Errorf("make a private copy: %w", err)
	}
	return s, nil
}

func (s *sandbox) close() {
	_ = s.files.Close()
	_ = os.RemoveAll(s.dir) // Runner.Close tries again, and reports.
}

func (s *sandbox) fill() error {
	local := s.localFiles()
	own := slices.DeleteFunc(slices.Clone(s.root.tree.Files()), func(name string) bool {
		_, isLocal := slices.BinarySearch(local, name)
		return isLocal || strings.Contains("/"+name, "/.terraform/")
	})
	return errors.Join(s.export(s.root.tree, own), s.export(s.Working, local))
}

// export leaves out a file that is too large, which Terraform then reports if it needs it. State it would not miss.
func (s *sandbox) export(t *tree.Tree, names []string) error {
	return t.Export(s.repository, slices.DeleteFunc(names, func(name string) bool {
		_, err := t.ReadFile(name)
		return errors.Is(err, tree.ErrTooLarge) && !isState(name)
	}))
}

// localFiles lists what the root gets from the working directory, whatever its revision: state, and what git ignores.
func (s *sandbox) localFiles() []string {
	var names []string
	take := func(name string) {
		_, listed := slices.BinarySearch(s.Working.Files(), name)
		_, own := slices.BinarySearch(s.root.tree.Files(), name)
		if (isState(name) || !listed && !own) && s.Working.IsFile(name) {
			real, _, _ := s.Working.Resolve(name) // It leads to a file.
			if names = append(names, name); real != name && !slices.Contains(s.Working.Files(), real) {
				names = append(names, real)
			}
		}
	}
	for _, read := range slices.Concat(s.root.Reads, s.root.statePaths(), []string{s.root.Path}) {
		if s.Working.Root() == "" || !fs.ValidPath(path.Clean(read)) {
			continue
		}
		// What cannot be listed cannot be read by Terraform either.
		_ = fs.WalkDir(os.DirFS(s.Working.Root()), path.Clean(read), func(name string, entry fs.DirEntry, _ error) error {
			switch {
			case entry == nil:
			case entry.IsDir() && slices.Contains([]string{".git", ".terraform", ".terragrunt-cache", "node_modules", ".venv"}, entry.Name()):
				return fs.SkipDir
			case entry.IsDir() || strings.HasSuffix(name, ".lock.info"):
			// Most of what git ignores in a whole repository is no business of Terraform's.
			case path.Clean(read) != "." || path.Dir(name) == "." || isState(name) || isCode(name) || strings.Contains(name, ".tfvars"):
				take(name)
			}
			return nil
		})
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// name gives the name in the copy of a file of the root.
func (s *sandbox) name(file string) string { return path.Join(s.root.Path, file) }
