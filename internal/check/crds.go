package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
)

type groupKind = schema.GroupKind

// versionsOf lists the names of a CRD's versions: all of them, or those that have a flag such as "served" set.
func versionsOf(crd *model.Object, flag string) (names []string) {
	for _, version := range model.As[[]any](crd.Content(), "spec", "versions") {
		if flag == "" || model.As[bool](version, flag) {
			names = append(names, model.As[string](version, "name"))
		}
	}
	return names
}

// crdsOf gives the CRDs that the cluster has once an app is applied.
func (r *revision) crdsOf(app *model.App) map[groupKind]*model.Object {
	return r.crds.Value(app, func() map[groupKind]*model.Object {
		crds := map[groupKind]*model.Object{}
		for _, o := range app.Objects {
			if !o.IsCRD() {
				continue
			}
			changed := r.checker.changed[appObject{app, o}]
			if r != r.checker.head || !r.checker.helmSkips(changed) {
				crds[o.Defines()] = o
			} else if changed.Base != nil {
				crds[o.Defines()] = changed.Base
			}
		}
		return crds
	})
}

// findCRD returns the CRD of an object's kind, and the app that installs it. The app is nil for a CRD that is known only
// from a file, which the cluster need not have. The CRD is nil, and the app is not, if the change deletes
// the CRD, or adds it in a way that does not install it.
func (r *revision) findCRD(ctx context.Context, app *model.App, o *model.Object) appObject {
	kind := o.GVK().GroupKind()
	if own := r.crdsOf(app)[kind]; own != nil {
		return appObject{app, own}
	}
	// Rendering every chart of a cluster is worth it only for an object that changes.
	thorough := r.checker.changed[appObject{app, o}] != nil || r.checker.Change.All
	if apps := r.appsDefining(ctx, app, kind, thorough); len(apps) > 0 {
		nearest := slices.MaxFunc(apps, func(a, b *model.App) int { return nearness(app, a) - nearness(app, b) })
		return appObject{nearest, r.crdsOf(nearest)[kind]}
	}
	for _, changed := range r.checker.changedCRDs[kind] {
		// Helm never deletes a CRD that it installed from crds/.
		isGone := changed.Head == nil && !changed.From.Policy.Helm || r.checker.helmSkips(changed)
		if r == r.checker.head && isGone && app.MayRunBeside(changed.Owner()) {
			return appObject{app: changed.Owner()}
		}
	}
	if real := r.Snapshots[app.Environment].CRD(o.Group, o.Kind); real != nil {
		return appObject{object: real}
	}
	if !thorough {
		return appObject{object: r.Catalog.InFiles(o.Group, o.Version, o.Kind, app.Path)}
	}
	return appObject{object: r.Catalog.CRD(ctx, o.Group, o.Version, o.Kind, app.Path)}
}

// appsDefining lists the apps beside app that install a kind's CRD. If it is thorough and no file has the CRD,
// it renders charts and remotes too.
func (r *revision) appsDefining(ctx context.Context, app *model.App, kind groupKind, thorough bool) []*model.App {
	return r.crdApps.Value([2]string{app.Cluster, fmt.Sprint(kind, thorough)}, func() (apps []*model.App) {
		for _, changed := range r.checker.changedCRDs[kind] {
			if other := r.App(changed.Owner().Name); other != nil && app.MayRunBeside(other) {
				apps = append(apps, other)
			}
		}
		lacksIt := func(other *model.App) bool { return r.crdsOf(other)[kind] == nil }
		apps = append(apps, r.mentioning(ctx, app, "CustomResourceDefinition", kind.Group)...)
		if apps = slices.DeleteFunc(apps, lacksIt); len(apps) > 0 || !thorough {
			return apps
		}
		return r.Installers(ctx, r.downloading(app), kind, func(other *model.App) bool { return !lacksIt(other) })
	})
}

// downloading lists the apps beside app whose objects may be in no file of the repository.
func (r *revision) downloading(app *model.App) []*model.App {
	return slices.DeleteFunc(r.Beside(app), func(other *model.App) bool { return other.SelfContained })
}

// nearness puts infra/staging near apps/staging, for repositories that do not say which apps share a cluster.
func nearness(app, other *model.App) int {
	if app.Cluster != "" && app.Cluster == other.Cluster {
		return 1000
	}
	return model.SharedDirectories(other.Path+"/", app.Path)
}

// crd validates a CRD itself, as the API server does when it is created.
func (v *validator) crd(ctx context.Context, external *apiextensionsv1.CustomResourceDefinition) {
	external.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	scheme().Default(external)
	var crd apiextensions.CustomResourceDefinition
	if scheme().Convert(external, &crd, nil) != nil {
		return
	}
	for _, err := range validation.ValidateCustomResourceDefinition(ctx, &crd) {
		// The server fills in the status, and a controller the certificate.
		if !strings.HasPrefix(err.Field, "status") && !strings.HasSuffix(err.Field, "caBundle") {
			v.invalid(err)
		}
	}
}

// droppedVersions finds versions that leave a CRD while objects may still be stored in them.
func droppedVersions(_ context.Context, c *checker, o *change.Object) (found []finding) {
	if o.Base == nil || o.Head == nil || !o.Head.IsCRD() || c.helmSkips(o) {
		return nil
	}
	for _, version := range versionsOf(o.Base, "") {
		f := errorAt("crd-version-dropped", o.Head, "spec.versions", "%s is dropped", version)
		f.Fix = "keep the version, with `served: false`, until every object is rewritten and status.storedVersions no longer lists it"
		switch {
		case slices.Contains(versionsOf(o.Head, ""), version):
		case slices.Contains(versionsOf(o.Base, "storage"), version):
			f.Message += ", but it is the version that the cluster stores today, so the API server refuses the CRD"
			found = append(found, f)
		default:
			f.Message += ": a cluster that ever stored it refuses the CRD while status.storedVersions lists it"
			found = append(found, f.asWarning())
		}
	}
	return found
}
