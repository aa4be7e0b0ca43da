package check

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/deployer"
	"github.com/sebumi/sebumi/internal/manifest"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/yamltext"
)

// Side is the base or the head.
type Side struct {
	*manifest.Estate
	Index   *kustomize.Index
	Catalog *schema.Catalog
}

type side struct {
	Side
	checker *checker

	policies    cache.Memo[*manifest.App, *deployer.Policy]
	indexes     cache.Memo[*manifest.App, map[manifest.ID]*manifest.Object]
	workloads   cache.Memo[*manifest.App, workloads]
	owners      cache.Memo[string, map[manifest.ID][]*manifest.App]
	definers    cache.Memo[[2]string, map[groupKind][]*manifest.App]
	scalers     cache.Memo[string, map[manifest.ID][]held]
	ownScalers  cache.Memo[*manifest.App, map[manifest.ID][]held]
	files       cache.Memo[[2]string, []string]
	crds        cache.Memo[*manifest.App, map[groupKind]*manifest.Object]
	supplies    cache.Memo[*manifest.App, map[manifest.ID]supply]
	allSupplies cache.Memo[string, map[manifest.ID][]*manifest.App]
	pods        cache.Memo[*manifest.App, podIndex]
	allPods     cache.Memo[string, podIndex]
	validates   cache.Memo[*manifest.Object, *definition]
}

func newSide(c *checker, s Side) *side { return &side{Side: s, checker: c} }

// held is an object and its app.
type held struct {
	*manifest.Object
	app *manifest.App
}

// rendered renders apps, and returns those that do.
func (s *side) rendered(ctx context.Context, apps []*manifest.App) []*manifest.App {
	if s.Render(ctx, apps...) != nil {
		return nil // The run is cancelled, and its findings are dropped.
	}
	return slices.DeleteFunc(slices.Clone(apps), func(app *manifest.App) bool { return !app.Rendered() })
}

// placed gives the identity that an object has once its deployer has put it in a namespace.
func placed(app *manifest.App, id manifest.ID) manifest.ID {
	if id.ClusterScoped() {
		id.Namespace = ""
	} else {
		id.Namespace = cmp.Or(id.Namespace, app.Namespace, "default")
	}
	return id
}

func (s *side) policy(app *manifest.App) *deployer.Policy {
	return s.policies.Value(app, func() *deployer.Policy { return new(deployer.PolicyOf(app)) })
}

func (s *side) index(app *manifest.App) map[manifest.ID]*manifest.Object {
	return s.indexes.Value(app, func() map[manifest.ID]*manifest.Object {
		index := make(map[manifest.ID]*manifest.Object, len(app.Objects))
		for _, o := range app.Objects {
			index[placed(app, o.ID)] = o
		}
		return index
	})
}

// mentioning renders only the apps beside app that read a file with both words.
func (s *side) mentioning(ctx context.Context, app *manifest.App, word, other string) []*manifest.App {
	files := s.filesWith(word, other)
	if len(files) == 0 {
		return nil
	}
	return s.rendered(ctx, slices.DeleteFunc(s.Beside(app), func(a *manifest.App) bool { return !manifest.Reaches(files, a.Reads) }))
}

func (s *side) filesWith(word, other string) []string {
	return s.files.Value([2]string{word, other}, func() []string {
		files, wanted := s.Tree.Files(), word
		if other != "" {
			files, wanted = s.filesWith(word, ""), other
		}
		return slices.DeleteFunc(slices.Clone(files), func(name string) bool {
			if !yamltext.IsYAML(name) && !strings.HasSuffix(name, ".json") {
				return true
			}
			text, _ := s.Tree.ReadFile(name) // Its app reports it.
			return !bytes.Contains(text, []byte(wanted))
		})
	})
}

// fetching renders the apps beside app whose objects are in no file of the repository.
func (s *side) fetching(ctx context.Context, app *manifest.App) []*manifest.App {
	return s.rendered(ctx, slices.DeleteFunc(s.Beside(app), func(a *manifest.App) bool {
		return a.Deployer == manifest.Kustomize && !s.Index.Inputs(a.Path).Remote
	}))
}
