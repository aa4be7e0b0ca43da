package check

import (
	"context"
	"slices"

	"github.com/sebumi/sebumi/internal/deployer"
	"github.com/sebumi/sebumi/internal/deployer/registry"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/pipelines/report"
)

// deployerRefusals asks each deployer why it would not apply an app.
func deployerRefusals(ctx context.Context, r *revision, app *model.App) (found []finding) {
	judged := deployer.Judged{
		App: app, Model: r.Model,
		Mentioning: func(beside *model.App, word string) []*model.App { return r.mentioning(ctx, beside, word) },
		Scope:      func(o *model.Object) (clusterScoped, known bool) { return r.scope(ctx, app, o) },
	}
	if pair := r.checker.affected[app.Name]; r == r.checker.head && pair != nil && pair.Base != nil && pair.Base.Rendered() {
		judged.Before = pair.Base
	}
	for _, d := range registry.All {
		for _, refusal := range d.Refusals(ctx, judged) {
			found = append(found, finding{detail: refusal.Message, Finding: report.Finding{
				Rule: "deployer-refuses", Severity: report.Error, Object: refusal.Object.String(), Namespace: refusal.Object.Namespace,
				Field: refusal.Field, Message: refusal.Message, Fix: refusal.Fix,
			}})
		}
	}
	return found
}

// deployersCRD describes a kind of a deployer's own, or returns nil.
func (c *checker) deployersCRD(o *model.Object) *model.Object {
	return c.deployerCRDs.Value(o.GVK(), func() *model.Object {
		for _, d := range registry.All {
			if crd := d.CRD(o.Group, o.Version, o.Kind); crd != nil {
				return crd
			}
		}
		return nil
	})
}

func governsApps(o *model.Object) bool {
	return slices.ContainsFunc(registry.All, func(d deployer.Deployer) bool { return d.Governs(o) })
}
