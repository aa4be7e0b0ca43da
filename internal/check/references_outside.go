package check

// This file weighs whether the missing target of a reference comes from outside the repository, or from a part that cannot be seen.

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/model/reference"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
)

// isKnownFromOutside reports whether the base refers to the same missing target, which must then come from outside.
func (l link) isKnownFromOutside(ctx context.Context) bool {
	to := l.ref.To
	return to.Name != "" && l.base.referencesMentioning(ctx, l.ref.App, to.Name)[to] != nil ||
		to.Kind == "AppProject" && l.head.isProjectInValues(to.Name)
}

// isProjectInValues reports whether a file holds values of the argocd-apps chart that make a project.
// Terraform or a script often installs that chart, with the root Application.
func (r *revision) isProjectInValues(name string) bool {
	return slices.ContainsFunc(r.Tree.Files(), func(file string) bool {
		if !yamltext.IsYAML(file) || !strings.Contains(path.Base(file), "values") {
			return false
		}
		text, _ := r.Tree.ReadFile(file) // A file that is unreadable or broken makes no project.
		if !bytes.Contains(text, []byte("projects:")) {
			return false
		}
		documents, _ := yamltext.Documents(file, text)
		return len(documents) > 0 && yamltext.Get(documents[0], "projects", name) != nil
	})
}

// referencesMentioning lists, by target, the references of the apps beside app whose files hold a name.
func (r *revision) referencesMentioning(ctx context.Context, app *model.App, name string) map[model.ID][]reference.Reference {
	return r.mentionedTargets.Value([2]string{app.Cluster, name}, func() map[model.ID][]reference.Reference {
		found := map[model.ID][]reference.Reference{}
		for _, other := range r.mentioning(ctx, app, name) {
			for to, refs := range r.referencesIn(other) {
				if to.Name == name {
					found[to] = append(found[to], refs...)
				}
			}
		}
		return found
	})
}

func (r *revision) referencesIn(app *model.App) map[model.ID][]reference.Reference {
	return r.references.Value(app, func() map[model.ID][]reference.Reference {
		found := map[model.ID][]reference.Reference{}
		for _, o := range app.Objects {
			for _, ref := range r.graph.Of(app, o) {
				found[ref.To] = append(found[ref.To], ref)
			}
		}
		return found
	})
}

// unseenHolder names an app that cannot be seen in full and is likely to hold the target, or returns "".
// A reference that looks wrong is excused only by what the change brings along, or by an app that the target is named after.
func (l link) unseenHolder(ctx context.Context, looksWrong bool) string {
	to, apps := l.ref.To, l.head.graph.AppsIn(l.ref.App, l.ref.To.Namespace)
	l.Head.Rendered(ctx, apps...)
	for _, app := range apps {
		pair := l.affected[app.Name]
		likely := app.Namespace == to.Namespace || to.Namespace == "" || pair != nil
		switch {
		case app.Rendered() && !app.MayHide(to.Kind, to.Name):
			continue
		case l.ref.Row.Internal:
			// Neither a chart nor a published base holds the declarations of apps, which is what internal references name.
			likely = !app.Policy.Helm && app.Path != "" &&
				(!looksWrong || !app.Rendered() && model.Reaches(l.head.filesWith(to.Name), app.Reads))
		case !looksWrong || l.ref.Selector != nil && l.old.App != nil:
		case app.Rendered():
			likely = pair != nil && len(model.TouchedGaps(app, pair.Base, l.Change.Files)) > 0
		default:
			isOwn := app.Declaration != nil && app.Declaration.ID == l.ref.From.ID
			isNamed := app.Declaration != nil && strings.HasPrefix(cmp.Or(to.Name, l.ref.From.Name), app.Declaration.Name)
			likely = likely && !isOwn && (isNamed || pair != nil && !app.Policy.Helm ||
				to.Name != "" && app.Path != "" && model.Reaches(l.head.filesWith(to.Kind, to.Name), app.Reads))
		}
		if likely {
			return app.Name
		}
	}
	return ""
}

// possibleSuccessor names what the change adds that may make a lost target without our knowing, or returns "".
func (l link) possibleSuccessor(had reference.Target) string {
	for _, app := range l.Change.Apps {
		if app.Head == nil || !app.Head.MayRunBeside(l.ref.App) {
			continue
		}
		unseen := func(app *model.App) bool { return app != nil && (!app.Rendered() || app.MayHide(had.Kind, had.Name)) }
		// A part that was unseen before did not hold the target then, but a changed one may now.
		if unseen(app.Head) && (!unseen(app.Base) || model.SameOrUnknown(app.Head.Namespace, had.Namespace)) {
			return app.Head.Name
		}
		for _, o := range app.Objects {
			if o.Base == nil && o.ID.Namespace == had.Namespace && l.mayMake(o.Head, had) {
				return o.Head.String()
			}
		}
	}
	return ""
}

// mayMake reports whether an object is a custom resource that we know nothing of, and that bears or holds a target's name.
func (l link) mayMake(o *model.Object, t reference.Target) bool {
	_, isKnown := o.MakesSecret()
	if isKnown || model.IsBuiltIn(o.Group) || l.head.graph.Knows(o.Kind) || o.Kind == t.Kind {
		return false
	}
	return strings.HasPrefix(t.Name, o.Name) || namesInSpec(o, t.Name, nil)
}

// isRetired reports whether a target goes with nothing in its place: no object of its kind changes or comes in its app,
// and none of its name comes in another.
func (l link) isRetired(had reference.Target) bool {
	return !slices.ContainsFunc(l.changedByKind[had.Source.Kind], func(o *change.Object) bool {
		replaces := o.Base == nil && (o.Head.Name == had.Source.Name || o.To.Name == had.App.Name)
		return o.Head != nil && (o.Base == had.Source || replaces)
	})
}
