package deployer

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

// Repository is a tree, with what its files say of the deployers before anything is built.
// That only tells where to start: patches and variables can change any declaration.
type Repository struct {
	*render.Tools
	Deployers []Deployer
	// Declaring lists, in order, the files that seem to declare apps, templates and broken files too.
	Declaring []string
	// Declarations holds the declarations of each file.
	Declarations map[string][]*model.Object
	// NamedIn maps each directory that a declaration names to the files that name it.
	NamedIn map[string][]string
	// Written holds the objects that deployers use, by kind and name, and by kind alone.
	Written map[model.ID][]Written
	// Unrestricted holds the deployers that build with kustomize's load restrictor off.
	Unrestricted map[Deployer]bool
	// Plugins has the commands of the plugins that the files define, by name.
	Plugins map[string][]string
	// KustomizeTree gives the tree as kustomize must see it to build what the repository's own version of it builds.
	KustomizeTree func() *tree.Tree
	// PathsRoot gives the directory from which most of the paths in declarations lead somewhere. It is usually ".".
	PathsRoot func() string

	filesDeclare cache.Memo[string, bool]
}

// Written is an object as a file spells it.
type Written struct {
	*model.Object
	File string
	Line int
}

// Scanner makes the function that shows the YAML and JSON files of a tree to some deployers.
// Call it only to set a variable of a package.
func Scanner(deployers []Deployer) func(*render.Tools) *Repository {
	hinting := tree.NewMark(func(text []byte) bool {
		return slices.ContainsFunc(deployers, func(d Deployer) bool {
			h := d.Scan(text)
			return h.Declares || h.Supports || h.Unrestricted || h.Kustomize != 0 || len(h.Plugins) > 0
		})
	})
	return func(tools *render.Tools) *Repository { return scan(tools, deployers, tools.Tree.Having(hinting)) }
}

func scan(tools *render.Tools, deployers []Deployer, files []string) *Repository {
	r := &Repository{
		Tools: tools, Deployers: deployers, Declarations: map[string][]*model.Object{}, NamedIn: map[string][]string{},
		Written: map[model.ID][]Written{}, Unrestricted: map[Deployer]bool{}, Plugins: map[string][]string{},
	}
	kustomize := 0
	for _, file := range files {
		text, _ := tools.Tree.ReadFile(file) // The app that reads it reports the error.
		for _, d := range deployers {
			hints := d.Scan(text)
			if hints.Unrestricted {
				r.Unrestricted[d] = true
			}
			for name, commands := range hints.Plugins {
				r.Plugins[name] = append(r.Plugins[name], commands...)
			}
			kustomize = max(kustomize, hints.Kustomize)
			if hints.Declares {
				r.Declaring = append(r.Declaring, file)
			}
			if hints.Declares || hints.Supports {
				written, _ := scanned.Get(text, func() ([]Written, error) {
					documents, _ := yamltext.Documents(file, text) // A template is no YAML, and a build reports a broken file.
					return usedBy(d, file, documents), nil
				}, file, fmt.Sprintf("%T", d))
				r.add(d, written)
			}
		}
	}
	r.Declaring, r.PathsRoot = slices.Compact(r.Declaring), sync.OnceValue(r.pathsRoot)
	r.KustomizeTree = sync.OnceValue(func() *tree.Tree {
		if kustomize == 4 || kustomize == 0 && !r.Date.IsZero() && r.Date.Before(kustomize5) {
			return render.ForKustomize4(r.Index.Tree())
		}
		return r.Index.Tree()
	})
	return r
}

// kustomize5 is the date by which both Flux and Argo CD had a release with that version.
var kustomize5 = time.Date(2023, time.May, 2, 0, 0, 0, 0, time.UTC)

func (r *Repository) pathsRoot() string {
	best, votes := ".", map[string]int{}
	for _, named := range slices.Sorted(maps.Keys(r.NamedIn)) {
		for root := r.NamedIn[named][0]; root != "." && named != "."; {
			if root = path.Dir(root); r.Tree.IsDir(path.Join(root, named)) {
				votes[root]++
			}
		}
	}
	for _, root := range slices.Sorted(maps.Keys(votes)) {
		if votes[root] > votes[best] {
			best = root
		}
	}
	return best
}

var scanned = cache.NewRecent[[]Written]()

// usedBy lists the objects that a deployer uses among some documents.
func usedBy(d Deployer, file string, documents []*yaml.Node) (written []Written) {
	for i, document := range documents {
		kind := yamltext.Text(document, "kind")
		if strings.HasSuffix(kind, "List") {
			written = append(written, usedBy(d, file, yamltext.Items(document, "items"))...)
		} else if group, _ := path.Split(yamltext.Text(document, "apiVersion")); d.Uses(strings.TrimSuffix(group, "/"), kind) {
			objects, _ := model.FromNodes(file, documents[i:i+1]) // A build reports one that is invalid.
			for _, o := range objects {
				written = append(written, Written{o, file, document.Line})
			}
		}
	}
	return written
}

func (r *Repository) add(d Deployer, written []Written) {
	for _, w := range written {
		for _, key := range []model.ID{w.WithoutNamespace(), {Group: w.Group, Kind: w.Kind}} {
			r.Written[key] = append(r.Written[key], w)
		}
		if d.Declares(w.Object) == "" {
			continue
		}
		r.Declarations[w.File] = append(r.Declarations[w.File], w.Object)
		for _, dir := range d.Paths(w.Object) {
			if dir != "" {
				r.NamedIn[render.Clean(dir)] = append(r.NamedIn[render.Clean(dir)], w.File)
			}
		}
	}
}

// DeployerOf returns the deployer whose apps an object declares, or nil.
func (r *Repository) DeployerOf(o *model.Object) Deployer {
	for _, d := range r.Deployers {
		if d.Declares(o) != "" {
			return d
		}
	}
	return nil
}

// AnyUnrestricted reports whether a kustomization whose deployer is unknown may load files from anywhere in the tree.
func (r *Repository) AnyUnrestricted() bool {
	return r.Config.Render.Unrestricted || len(r.Unrestricted) > 0
}
