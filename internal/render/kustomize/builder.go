// Package kustomize builds kustomizations as kustomize does, and as their patches mean them.
//
// The parent gathers all that a build needs into a bundle, and a worker runs the unchanged library on that alone.
package kustomize

import (
	"context"
	"errors"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render/document"
	"github.com/sebumi/sebumi/internal/worker"
)

// Options configure a Builder.
type Options struct {
	Fetch *fetch.Client
	Pool  *worker.Pool
}

// Builder is safe for concurrent use. It runs equal builds once.
type Builder struct {
	options Options
	built   cache.Memo[cache.Key, []*model.Object]
	// crds holds one copy of each, since many builds have the same ones, and they are large.
	crds cache.Memo[cache.Key, *model.Object]
}

// New makes the builder of one run.
func New(options Options) *Builder { return &Builder{options: options} }

// Stock gives what `kustomize build --enable-helm` prints.
func (b *Builder) Stock(ctx context.Context, build model.Build) model.Output {
	out, _ := b.stock(ctx, build)
	return out
}

// stock also returns what it gathered, or nil if it could not gather everything.
func (b *Builder) stock(ctx context.Context, build model.Build) (model.Output, *bundler) {
	out := model.Output{Builds: []model.Build{build}}
	g, err := b.gather(ctx, build)
	if why, ok := errors.AsType[skipped](err); ok {
		out.Skipped = string(why)
		return out, nil
	} else if err != nil {
		out.Err = err
		return out, nil
	}
	for _, gap := range g.gaps {
		out.Gaps = append(out.Gaps, gap.Gap)
	}
	out.Objects, err = b.run(ctx, &g.bundle)
	switch {
	case out.MayHide("", "") && g.firstProblem == nil &&
		(err == nil && len(out.Objects) == 0 || err != nil && noMatch.MatchString(err.Error())):
		// There is no rest to judge, or it needs what a gap hides.
		return out.Whole(), nil
	case err != nil:
		out.Gaps, out.Err = nil, g.explain(ctx, &g.bundle, err)
	default:
		out.Releases = g.releases
	}
	return out, g
}

func (b *Builder) run(ctx context.Context, in *bundle) ([]*model.Object, error) {
	key := in.key()
	objects, err := b.built.Get(key, func() ([]*model.Object, error) {
		documents, err := job.Remembered(ctx, b.options.Pool, key, *in)
		objects := document.Objects(documents)
		for i, o := range objects {
			if o.IsCRD() {
				objects[i] = b.crds.Value(cache.NewHasher().Add(o.YAML()).Key(), func() *model.Object { return o })
			}
		}
		return objects, err
	})
	return append([]*model.Object(nil), objects...), err
}
