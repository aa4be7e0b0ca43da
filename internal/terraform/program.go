package terraform

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"

	"github.com/sebumi/sebumi/internal/fault"
)

// program is a Terraform or an OpenTofu that can be run.
type program struct {
	// name is "terraform" or "tofu".
	name, path string
	version    *version.Version
}

func (p program) String() string { return p.name + " " + p.version.String() }

func (p program) before(release string) bool { return isBefore(p.version, release) }

func isBefore(v *version.Version, release string) bool {
	return v.Core().LessThan(version.Must(version.NewVersion(release)))
}

// wish is the program that a root asks for.
type wish struct {
	// name is empty when either will do.
	name        string
	constraints version.Constraints
	// exact is set when one version alone will do.
	exact *version.Version
}

func (w wish) String() string {
	return strings.TrimSpace(cmp.Or(w.name, "terraform") + " " + w.constraints.String())
}

// newWish reads a version, a minor version or a constraint.
func newWish(name, text string) (wish, bool) {
	w := wish{name: name}
	if v, err := version.NewVersion(text); err == nil && strings.Count(text, ".") < 2 {
		text = "~> " + text + ".0"
	} else if err == nil {
		w.exact = v
	}
	var err error
	w.constraints, err = version.NewConstraint(text)
	return w, err == nil
}

var versionLine = regexp.MustCompile(`(?m)^\x{feff}?\s*(v?\d[\w.+-]*)`)

// wish takes the version from the root's settings, its version file, the general settings, or required_version.
func (r *Root) wish() wish {
	name := cmp.Or(r.Settings.Program, r.config.Terraform.Program)
	lock, _ := r.tree.ReadFile(path.Join(r.Path, lockFile)) // It need not exist.
	if strings.Contains(string(lock), `provider "registry.opentofu.org/`) ||
		slices.ContainsFunc(r.modules[0].files, func(file string) bool { return strings.Contains(path.Base(file), ".tofu") }) {
		name = cmp.Or(name, "tofu")
	}
	pinned := ""
	for _, file := range versionFiles(r.Path) {
		content, err := r.tree.ReadFile(file)
		forTofu := path.Base(file) == ".opentofu-version"
		if err != nil || name != "" && forTofu != (name == "tofu") {
			continue
		}
		if forTofu {
			name = "tofu"
		}
		// A keyword such as latest-allowed leaves the choice to required_version.
		if match := versionLine.FindSubmatch(content); match != nil {
			pinned = string(match[1])
		}
		break
	}
	w, _ := newWish(name, cmp.Or(string(r.Settings.Version), pinned, string(r.config.Terraform.Version)))
	for _, m := range r.modules {
		for _, required := range m.requiredVersion {
			// Terraform itself reports a constraint that is wrong, or that a pin is at odds with.
			if constraints, err := version.NewConstraint(required); err == nil && w.exact == nil {
				w.constraints = append(w.constraints, constraints...)
			}
		}
	}
	return w
}

// program finds what w asks for on PATH or in the cache, or installs it.
func (r *Runner) program(ctx context.Context, w wish) (program, error) {
	names := []string{"terraform", "tofu"}
	if w.name != "" {
		names = []string{w.name}
	}
	for _, name := range names {
		for _, p := range r.installed(ctx, name) {
			if w.constraints.Check(p.version) || len(w.constraints) == 0 {
				return p, nil
			}
		}
	}
	if w.name == "tofu" {
		return program{}, fault.Unavailable("needs %s: put it on PATH, as tofu or tofu-VERSION", w)
	}
	p, err := r.install(ctx, w)
	if err != nil {
		return p, fault.Unavailable("needs %s, which is not on PATH and could not be installed: %w", w, err)
	}
	return p, nil
}

// installed lists the program that a shell would run, and then those named for a version, newest first.
func (r *Runner) installed(ctx context.Context, name string) []program {
	var found []program
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), r.programCache()) {
		if !filepath.IsAbs(dir) {
			continue // It would be a directory of the repository.
		}
		entries, _ := os.ReadDir(dir) // PATH often names directories that are missing.
		for _, entry := range entries {
			suffix, ok := strings.CutPrefix(entry.Name(), name+"-")
			if !ok || strings.Count(suffix, ".") < 2 {
				continue
			}
			v, notVersion := version.NewVersion(suffix)
			if file, err := exec.LookPath(filepath.Join(dir, entry.Name())); err == nil && notVersion == nil {
				found = append(found, program{name, file, v})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b program) int { return b.version.Compare(a.version) })
	if file, err := exec.LookPath(name); err == nil {
		if v, err := r.versionOf(ctx, file); err == nil {
			found = slices.Insert(found, 0, program{name, file, v})
		}
	}
	return found
}

func (r *Runner) versionOf(ctx context.Context, file string) (*version.Version, error) {
	ask, _ := r.versions.LoadOrStore(file, sync.OnceValues(func() (*version.Version, error) {
		answer, err := execute(ctx, request{Program: file, Dir: r.scratch, Command: "version"}, slices.Concat(r.environ, r.walled))
		if err != nil || answer.Failed {
			return nil, cmp.Or(err, errors.New(answer.Text))
		}
		var v version.Version
		return &v, json.Unmarshal(answer.JSON, &v)
	}))
	return ask.(func() (*version.Version, error))()
}

// next gives the newest release of the first minor version after p's that can be had, or nil.
func (r *Runner) next(ctx context.Context, p program) (*version.Version, error) {
	var known []*version.Version
	for _, other := range r.installed(ctx, p.name) {
		known = append(known, other.version)
	}
	var err error
	if p.name == "terraform" && !r.Offline {
		var released []*version.Version
		released, err = r.releases(ctx)
		known = append(known, released...)
	}
	minor := func(a, b *version.Version) int { return slices.Compare(a.Segments()[:2], b.Segments()[:2]) }
	known = slices.DeleteFunc(known, func(v *version.Version) bool { return minor(v, p.version) <= 0 || v.Prerelease() != "" })
	if len(known) == 0 {
		return nil, err
	}
	return slices.MinFunc(known, func(a, b *version.Version) int { return cmp.Or(minor(a, b), b.Compare(a)) }), nil
}

// versionFiles lists where a version manager looks for a root's version, nearest first.
func versionFiles(dir string) []string {
	names := []string{path.Join(dir, ".terraform-version"), path.Join(dir, ".opentofu-version")}
	if dir == "." {
		return names
	}
	return append(names, versionFiles(path.Dir(dir))...)
}
