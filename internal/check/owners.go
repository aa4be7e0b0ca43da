package check

import (
	"bytes"
	"context"
	"slices"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
)

// ownedTwice names one other owner for each object, however many apps hold it.
func ownedTwice(ctx context.Context, r *revision, app *model.App) (found []finding) {
	// Only a new object can make a new conflict, and finding one means rendering the whole cluster.
	adds := slices.ContainsFunc(r.checker.affected[app.Name].Objects, func(o *change.Object) bool { return o.Base == nil })
	if app.Cluster == "" || !adds && !r.checker.Change.All {
		return nil
	}
	for _, o := range app.Objects {
		owners := r.ownersIn(ctx, app)[app.Place(o.ID)]
		i := slices.IndexFunc(owners, func(other *model.App) bool {
			return !isSameApp(app, other) && !r.graph.Alternatives(app, other)
		})
		if i < 0 || !owns(app, o) {
			continue
		}
		f := errorAt("owned-twice", o, "", "%s applies it too: they overwrite each other, and either can prune it", owners[i].Name)
		// Two apps that apply one directory do no more harm with another file in it.
		same := func(other *model.Object) bool { return bytes.Equal(other.YAML(), o.YAML()) }
		if isOftenShared(o) || slices.ContainsFunc(owners[i].Objects, same) && r.checker.sharedBefore(ctx, app.Name, owners[i].Name) {
			f = f.asWarning()
		}
		found = append(found, f.withFix("keep it in one of the two apps, or give each its own name"))
	}
	return found
}

// sharedBefore reports whether two apps of the base have an object in common, other than those that apps often share.
func (c *checker) sharedBefore(ctx context.Context, a, b string) bool {
	one, other := c.Base.App(a), c.Base.App(b)
	return one != nil && other != nil && len(c.Base.Rendered(ctx, one)) > 0 && slices.ContainsFunc(one.Objects, func(o *model.Object) bool {
		return !isOftenShared(o) && slices.Contains(c.base.ownersIn(ctx, one)[one.Place(o.ID)], other)
	})
}

// isOftenShared holds for the kinds whose sharing does harm only once the copies differ or one is pruned.
func isOftenShared(o *model.Object) bool { return o.Kind == "Namespace" || o.IsCRD() }

// isSameApp also holds for an app that is declared twice: by a chart that seeds the cluster, and by what takes over from that.
func isSameApp(a, b *model.App) bool {
	if a == b || a.Declaration == nil || b.Declaration == nil {
		return a == b
	}
	return a.Parent != b.Parent && a.Path != "" && a.Path == b.Path && a.Declaration.String() == b.Declaration.String()
}

// ownersIn lists the apps that own each object of app's cluster.
func (r *revision) ownersIn(ctx context.Context, app *model.App) map[model.ID][]*model.App {
	return r.owners.Value(app.Cluster, func() map[model.ID][]*model.App {
		owners := map[model.ID][]*model.App{}
		apps := slices.DeleteFunc(r.Beside(app), func(other *model.App) bool { return other.Cluster == "" })
		for _, other := range r.Rendered(ctx, apps...) {
			for _, o := range other.Objects {
				// Of a long run of alternatives, the first two stand for all.
				listed := owners[other.Place(o.ID)]
				if owns(other, o) && (len(listed) < 2 || !r.graph.Alternatives(other, listed[len(listed)-1])) {
					owners[other.Place(o.ID)] = append(listed, other)
				}
			}
		}
		return owners
	})
}

// owns reports whether an app keeps applying an object. It looks at the text first, so that a whole cluster need not be parsed.
func owns(app *model.App, o *model.Object) bool {
	leftAlone := bytes.Contains(o.YAML(), []byte("kustomize.toolkit.fluxcd.io/")) && !app.Policy.Treat(o.View()).Updates()
	return o.Name != "" && !app.Policy.Bootstrap && !leftAlone
}
