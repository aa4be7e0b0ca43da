package deployer

import (
	"context"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/model/reference"
)

// Rules tell `check` what a deployer would refuse, beyond a build that fails.
type Rules interface {
	// CRD describes one of the deployer's own kinds, for a repository that lacks its CRD. It gives nil for any other.
	CRD(group, version, kind string) *model.Object
	// References lists the fields in which the deployer's own kinds name other objects.
	References() []reference.Row
	// Refusals lists why the deployer would not apply an app as it is rendered. It gives none for another deployer's app.
	Refusals(ctx context.Context, app Judged) []Refusal
	// Governs reports whether a change to an object can make the deployer refuse apps that do not change.
	Governs(o *model.Object) bool
}

// Judged is a rendered app, and the means to look around it.
type Judged struct {
	*model.App
	Model *model.Model
	// Before is the same app, rendered, in the revision before. It is nil if there is none.
	Before *model.App
	// Mentioning renders the apps that may run beside one, and that read a file with a word in it.
	Mentioning func(beside *model.App, word string) []*model.App
	// Scope reports whether an object has no namespace, and whether that is known.
	Scope func(o *model.Object) (clusterScoped, known bool)
}

// Refusal is one reason for which a deployer does not apply an app.
type Refusal struct {
	Object              model.ID
	Field, Message, Fix string
}

// CRD describes no kind.
func (Defaults) CRD(_, _, _ string) *model.Object { return nil }

// References lists none.
func (Defaults) References() []reference.Row { return nil }

// Refusals refuses nothing.
func (Defaults) Refusals(context.Context, Judged) []Refusal { return nil }

// Governs knows no such object.
func (Defaults) Governs(*model.Object) bool { return false }

// WithoutNamespace refuses the objects that need a namespace and have none, in an app that gives them none.
// setting is the field of the declaration that would.
func (app Judged) WithoutNamespace(setting string) (refusals []Refusal) {
	// The first releases of Flux gave such objects a namespace, and an app that has had some shows that this one does.
	if before := (Judged{App: app.Before, Scope: app.Scope}); app.Before != nil && len(before.WithoutNamespace(setting)) > 0 {
		return nil
	}
	for _, o := range app.Objects {
		if app.Namespace != "" || o.Namespace != "" || o.Group == "kustomize.config.k8s.io" || app.Policy.Treat(o.View()).Ignored {
			continue
		}
		if clusterScoped, known := app.Scope(o); known && !clusterScoped {
			refusals = append(refusals, Refusal{
				Object: o.ID, Field: "metadata.namespace", Message: "it has no namespace, and " + app.Declaration.String() + " gives it none",
				Fix: "set metadata.namespace, `namespace` in its kustomization, or " + setting,
			})
		}
	}
	return refusals
}
