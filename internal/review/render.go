package review

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/fault/skipped"
	"github.com/sebumi/sebumi/internal/manifests"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/pipelines/report"
)

// render finds the affected apps, renders them on both sides, works out the change, and reports those that do not render.
func (r *Review) render(ctx context.Context) (change.Result, error) {
	c, result := &change.Change{Files: r.Files, All: r.opts.All}, &report.Report{}
	var group errgroup.Group
	group.Go(func() (err error) { c.Base, err = r.Model(ctx, r.base); return err })
	group.Go(func() (err error) { c.Head, err = r.Model(ctx, r.head); return err })
	if err := group.Wait(); err != nil {
		return change.Result{}, err
	}
	var bases, heads []*model.App
	for _, pair := range pairApps(c.Base, c.Head) {
		// What happens to an object depends on the other affected apps too, even on those that this run leaves out.
		needed := r.touches(pair) && len(c.Base.Apps) > 0 || (c.All || r.touches(pair)) && r.takes(pair)
		if needed && (pair.Head != nil || !belowBrokenParent(c, pair.Base)) {
			c.Apps, bases, heads = append(c.Apps, pair), append(bases, pair.Base), append(heads, pair.Head)
		}
	}
	missing := func(app *model.App) bool { return app == nil }
	bases, heads = slices.DeleteFunc(bases, missing), slices.DeleteFunc(heads, missing)
	group.Go(func() error { return c.Base.Render(ctx, bases...) })
	group.Go(func() error { return c.Head.Render(ctx, heads...) })
	r.startCluster(ctx, c.Head, heads)
	if err := group.Wait(); err != nil {
		return change.Result{}, err
	}
	err := c.Resolve(ctx, func(app *model.App, id model.ID) bool {
		if crd := r.crd(ctx, app, id.Group, id.Kind); crd != nil {
			return crd.Text("spec", "scope") == "Cluster"
		}
		return strings.HasPrefix(id.Kind, "Cluster") && id.Kind != "Cluster"
	})
	if err != nil {
		return change.Result{}, err
	}
	c.Apps = slices.DeleteFunc(c.Apps, func(pair *change.App) bool {
		if name := pair.Newest().Name; !r.takes(pair) && !c.All && r.opts.Shard.Has(name) {
			result.Add(r.outsideEnvironment(name))
		}
		return !r.takes(pair)
	})
	r.Change = c
	result.Add(r.undeployed(), r.oldSnapshots())
	for _, pair := range c.Apps {
		result.Apps = append(result.Apps, manifests.Describe(pair.Newest()))
		result.Add(r.unrendered(pair), r.ignoredFiles(pair))
		result.Add(r.gaps(pair))
		result.Add(r.unknownRevisions(pair.Newest()))
	}
	result.Findings = append(result.Findings, r.brokenBehindOthers()...)
	return change.Result{Report: result}, nil
}

func (r *Review) takes(pair *change.App) bool {
	return r.opts.Takes(pair.Newest().Name, pair.Newest().Environment)
}

func (r *Review) outsideEnvironment(name string) *report.Report {
	return skipped.Note(name, report.ReasonNotSelected, "affected, but not in --env "+r.opts.Env)
}

// crd finds the definition of a custom kind that an app uses, on the head or else on the base. It may return nil.
func (r *Review) crd(ctx context.Context, app *model.App, group, kind string) *model.Object {
	if crd := r.Catalog(r.head).CRD(ctx, group, "", kind, app.Path); crd != nil {
		return crd
	}
	return r.Catalog(r.base).CRD(ctx, group, "", kind, app.Path)
}

// pairApps lists the apps of both sides in order of name.
func pairApps(base, head *model.Model) (pairs []*change.App) {
	declaredIn := map[string]bool{}
	for _, app := range base.Apps {
		declaredIn[app.File] = declaredIn[app.File] || app.Declaration != nil
	}
	for _, app := range head.Apps {
		// An app that a cluster stops listing is removed, and is no new app in its own right.
		if top := head.App(app.UnlistedTop); top == nil || base.App(top.Name) != nil || !declaredIn[top.File] {
			pairs = append(pairs, &change.App{Base: base.App(app.Name), Head: app})
		}
	}
	for _, app := range base.Apps {
		// Nothing is deleted with an app that no cluster listed.
		if head.App(app.Name) == nil && (app.UnlistedTop == "" || head.App(app.UnlistedTop) != nil) {
			pairs = append(pairs, &change.App{Base: app})
		}
	}
	slices.SortFunc(pairs, func(a, b *change.App) int { return strings.Compare(a.Newest().Name, b.Newest().Name) })
	return pairs
}

// touches reports whether the change can alter an app's output.
func (r *Review) touches(p *change.App) bool {
	return p.Base == nil || p.Head == nil || p.Deleted || p.Base.InputDigest != p.Head.InputDigest ||
		model.Reaches(r.Files, p.Base.Reads) || model.Reaches(r.Files, p.Head.Reads)
}

// belowBrokenParent reports whether an app is missing from the head only because an app above it does not render there.
func belowBrokenParent(c *change.Change, app *model.App) bool {
	for ; app != nil && app.Parent != ""; app = c.Base.App(app.Parent) {
		if parent := c.Head.App(app.Parent); parent != nil {
			return !parent.Rendered() || parent.HasMoreGaps(c.Base.App(app.Parent))
		}
	}
	return false
}
