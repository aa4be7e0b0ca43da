package change

import (
	"context"
	"slices"

	"github.com/sebumi/sebumi/internal/model"
)

// Dependent is an object that Kubernetes deletes together with its Namespace or its CRD.
type Dependent struct {
	*model.Object
	App *model.App
	// Stays is set when the head still declares it.
	Stays bool
	// Guess is set when nothing shows that its app runs on the same cluster.
	Guess bool
}

// findDependents looks through every app of the cluster, if the object is a Namespace or a CRD that is deleted.
func (c *Change) findDependents(ctx context.Context, o *Object) {
	if !o.Deletes() || !o.Base.IsCRD() && !o.Base.Is("", "Namespace") {
		return
	}
	goesWithIt := func(app *model.App, other *model.Object) bool {
		if o.Base.IsCRD() {
			return other.GVK().GroupKind() == o.Base.Defines()
		}
		// Of a custom kind, only one that names the namespace is sure to have one.
		return app.Place(other.ID).Namespace == o.Base.Name &&
			(other.Namespace != "" || model.IsBuiltIn(other.Group) || HoldsData(other))
	}
	seen := map[model.ID]bool{}
	for _, side := range []*model.Model{c.Head, c.Base} {
		for _, app := range side.Rendered(ctx, side.Beside(o.From)...) {
			// An app that may be on another cluster, and that brings the same Namespace or CRD, is taken to be there.
			certain := c.SameCluster(o.From, app)
			if !certain && slices.ContainsFunc(app.Objects, func(own *model.Object) bool { return app.Place(own.ID) == o.ID }) {
				continue
			}
			for _, other := range app.Objects {
				if id := app.Place(other.ID); !seen[id] && goesWithIt(app, other) && !app.Treat(other).Hook.Is() {
					seen[id] = certain
					o.Dependents = append(o.Dependents, Dependent{other, app, side == c.Head, !certain})
				}
			}
		}
	}
}

// SameCluster reports whether two apps, of either side, are known to run on one cluster.
func (c *Change) SameCluster(a, b *model.App) bool {
	if a.Name == b.Name || a.Cluster == b.Cluster && a.Cluster != "" {
		return true
	}
	// Declared apps with no destination of their own run where their deployer does.
	local := func(app *model.App) bool { return app.Declaration != nil && app.Cluster == app.Environment }
	return local(a) && local(b) && a.MayRunBeside(b) && c.top(a) == c.top(b)
}

// CanSucceed reports whether an app of the head can take over from one of the base, on its cluster. A directory that
// its deployer has let go of cannot, although it is found as an app of its own.
func (c *Change) CanSucceed(from, to *model.App) bool {
	if from.Name == to.Name {
		return true
	}
	letGo := from.Declaration != nil && c.Base.App(c.top(to)) == nil && c.Head.App(c.top(from)) != nil
	// What no deployer was known to apply, and to no known cluster, is not deleted when one starts to.
	root := c.Base.App(c.top(from))
	takenUp := from.Cluster == "" && root != nil && root.Declaration == nil && c.Head.App(root.Name) == nil && root.File != "" &&
		slices.ContainsFunc([]*model.App{to, c.Head.App(to.Parent)}, func(app *model.App) bool {
			return app != nil && model.Reads(app.Reads, root.File)
		})
	return from.Cluster == to.Cluster && !letGo || takenUp
}

// top names the app that an app's chain of declarations starts from.
func (c *Change) top(app *model.App) string {
	for range len(c.Base.Apps) + len(c.Head.Apps) {
		parent := c.Head.App(app.Parent)
		if parent == nil {
			parent = c.Base.App(app.Parent)
		}
		if parent == nil {
			break
		}
		app = parent
	}
	return app.Name
}
