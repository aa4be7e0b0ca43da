// Package render holds what deployers and renderers share. Each renderer is a package below it.
package render

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/redact"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/internal/worker"
)

// Tools are what it takes to render the apps of one tree.
type Tools struct {
	Tree    *tree.Tree
	Index   *kustomize.Index
	Config  *config.Config
	Fetch   *fetch.Client
	Pool    *worker.Pool
	Secrets *redact.Set
	// Snapshots describe the real clusters of the environments that have one.
	Snapshots map[string]*model.Snapshot
	// Remotes gives the URLs of this repository.
	Remotes func() []string
	// Date is that of a commit from history, and otherwise zero.
	Date time.Time

	pinned   cache.Memo[string, *tree.Tree]
	checkout cache.Memo[bool, checkout]
}

// Builder runs kustomize, stock or schema-aware.
type Builder func(context.Context, model.Build) model.Output

// Target is an app and the way to render it. Making one connects to nothing.
type Target struct {
	*model.App
	// Needs are the declarations that the app waits for.
	Needs []model.ID
	// Follow is set when its output may declare apps, or hold what other apps need, although none of its files shows that.
	Follow bool
	// OneCluster is set when all the apps that share its top-level app run in one cluster, unless they name another.
	OneCluster bool
	// Waiting is set when an object that it asked for is not known, though an app not yet rendered may hold it.
	Waiting bool
	// APIs lists those that the apps of its cluster install, as Helm names them. It looks at their files,
	// and with rendered at their output too.
	APIs func(ctx context.Context, rendered bool) []string

	render func(context.Context, Builder) model.Output
	notes  []string
}

// NewTarget starts the app of a declaration.
func NewTarget(deployer model.Deployer, declaration *model.Object) *Target {
	t := &Target{App: &model.App{Deployer: deployer, Declaration: declaration}}
	if declaration != nil {
		t.AddInput(declaration.YAML())
	}
	return t
}

// AddInput records something that the output depends on, beside the files that the app reads.
func (t *Target) AddInput(input []byte) {
	t.InputDigest = fmt.Sprintf("%x", sha256.Sum256(append([]byte(t.InputDigest), input...)))
}

// Note records something that could not be resolved.
func (t *Target) Note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// RenderWith sets the way to render the app.
func (t *Target) RenderWith(render func(context.Context, Builder) model.Output) *Target {
	t.render = render
	return t
}

// Fail makes the app one that does not render.
func (t *Target) Fail(err error) *Target {
	return t.RenderWith(func(context.Context, Builder) model.Output { return model.Output{Err: err} })
}

// Skip makes the app one that cannot be rendered by design.
func (t *Target) Skip(format string, args ...any) *Target {
	return t.RenderWith(func(context.Context, Builder) model.Output {
		return model.Output{Skipped: fmt.Sprintf(format, args...)}
	})
}

// Render renders the app with one way of running kustomize.
func (t *Target) Render(ctx context.Context, build Builder) model.Output {
	output := t.render(ctx, build)
	output.Unresolved = slices.Concat(t.notes, output.Unresolved)
	for _, release := range output.Releases {
		output.Unresolved = append(output.Unresolved, release.Unresolved...)
		output.Gaps = slices.Concat(output.Gaps, release.Gaps)
	}
	return output
}

// ReadsFile records a file, with the symlinks that lead to it.
func (t *Target) ReadsFile(in *tree.Tree, name string) { t.reads(in, name, "") }

// ReadsDir records everything below a directory, and where the symlinks in it lead.
func (t *Target) ReadsDir(in *tree.Tree, dir string) {
	for _, name := range in.Under(t.reads(in, dir, "/")) {
		if in.IsLink(name) {
			t.reads(in, name, "")
			t.reads(in, name, "/")
		}
	}
}

func (t *Target) reads(in *tree.Tree, name, suffix string) string {
	real, links, err := in.Resolve(name)
	t.Reads = append(t.Reads, links...)
	if err != nil {
		return name
	}
	t.Reads = append(t.Reads, real+suffix)
	return real
}
