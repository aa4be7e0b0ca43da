package workspace

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sebumi/sebumi/internal/discover"
	"github.com/sebumi/sebumi/internal/git"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/progress"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/terraform"
	"github.com/sebumi/sebumi/internal/tree"
)

// view is what the run has learnt of one tree.
type view struct {
	tools        *render.Tools
	catalog      *schema.Catalog
	unrestricted func() bool
	roots        func() []*terraform.Root
	// stock is the model as stock kustomize builds it, and aware as `sebumi render` does.
	stock, aware discovery
}

type discovery struct {
	once  sync.Once
	model *model.Model
	err   error
}

// readRemotes lists the URLs under which apps may name this repository.
func (w *Workspace) readRemotes(ctx context.Context) []string {
	urls := slices.Clone(w.Config.Render.Repositories)
	// Git fails outside a checkout, and in one with no remote.
	settings, _ := git.Run(ctx, w.Working.Root(), "config", "--local", "--get-regexp", `^remote\..*\.url$`)
	for line := range strings.Lines(settings) {
		_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, url)
	}
	return urls
}

func (w *Workspace) view(t *tree.Tree) *view {
	if known, ok := w.views.Load(t); ok {
		return known.(*view)
	}
	v := &view{tools: &render.Tools{
		Tree: t, Index: kustomize.Scan(render.WithOwnRemotes(t, w.remotes)), Config: w.Config, Fetch: w.Fetch, Pool: w.Pool,
		Secrets: w.Secrets, Remotes: w.remotes, Snapshots: w.Snapshots,
	}}
	v.catalog = schema.NewCatalog(t, w.installedCRDs(t))
	v.unrestricted = sync.OnceValue(func() bool { return discover.Unrestricted(v.tools) })
	v.roots = sync.OnceValue(func() []*terraform.Root { return terraform.Roots(t, w.Config) })
	known, _ := w.views.LoadOrStore(t, v)
	return known.(*view)
}

// Date says when a tree from history was committed. Call it before the tree's apps are found.
func (w *Workspace) Date(t *tree.Tree, date time.Time) { w.view(t).tools.Date = date }

// Forget frees what was learnt of trees that are no longer needed.
func (w *Workspace) Forget(trees ...*tree.Tree) {
	for _, t := range trees {
		w.views.Delete(t)
	}
}

// Catalog gives the CRDs that a tree knows.
func (w *Workspace) Catalog(t *tree.Tree) *schema.Catalog { return w.view(t).catalog }

// Index tells what each kustomization of a tree reads.
func (w *Workspace) Index(t *tree.Tree) *kustomize.Index { return w.view(t).tools.Index }

// Roots finds the Terraform roots of a tree, once.
func (w *Workspace) Roots(t *tree.Tree) []*terraform.Root { return w.view(t).roots() }

// Unrestricted reports whether a kustomization whose deployer is unknown may load files from anywhere in its tree.
func (w *Workspace) Unrestricted(t *tree.Tree) bool { return w.view(t).unrestricted() }

// Model finds the apps of a tree, once. They render as they are deployed.
func (w *Workspace) Model(ctx context.Context, t *tree.Tree) (*model.Model, error) {
	return w.discover(ctx, w.view(t), w.Config.Render.Deployed)
}

// StockModel is Model with stock kustomize, even where the settings say that sebumi's own output is deployed.
func (w *Workspace) StockModel(ctx context.Context, t *tree.Tree) (*model.Model, error) {
	return w.discover(ctx, w.view(t), false)
}

func (w *Workspace) discover(ctx context.Context, v *view, deploysAware bool) (*model.Model, error) {
	aware := func(ctx context.Context, build model.Build) model.Output {
		return w.Builder.Aware(ctx, build, v.catalog)
	}
	found, deployed := &v.stock, w.Builder.Stock
	if deploysAware {
		found, deployed = &v.aware, aware
	}
	found.once.Do(func() {
		progress.Say(ctx, "discover", "", "following the apps that declare others")
		defer progress.Done(ctx, "discover", "")
		found.model, found.err = discover.Apps(ctx, v.tools, deployed, aware)
	})
	return found.model, found.err
}

// Reads lists in order what the apps and roots of an environment read, or with "" those of all environments.
func (w *Workspace) Reads(ctx context.Context, t *tree.Tree, environment string) (reads []string, err error) {
	m, err := w.Model(ctx, t)
	if err != nil {
		return nil, err
	}
	for _, app := range m.Apps {
		if environment == "" || app.Environment == environment {
			reads = append(reads, app.Reads...)
		}
	}
	for _, root := range w.Roots(t) {
		if environment == "" || root.Environment == environment {
			reads = append(reads, root.Reads...)
		}
	}
	slices.Sort(reads)
	return slices.Compact(reads), nil
}
