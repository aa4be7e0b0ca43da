package check

import (
	"cmp"
	"context"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/pipelines/report"
)

func immutableFields(_ context.Context, _ *checker, o *change.Object) (found []finding) {
	if o.Action == change.Recreate {
		return nil
	}
	for _, path := range o.Immutable {
		const message = "%s cannot change once the %s exists, so the API server refuses the update"
		f := errorAt("immutable-field", o.Head, path, message, path, o.Head.Kind)
		f.Fix = change.AdviceForImmutable(&o.To.Policy, o.Head)
		var lines []string
		for _, diff := range change.Shown(o.Base, o.Head) {
			if strings.HasPrefix(diff.Field, path) && diff.Patch == "" && !strings.Contains(diff.From+diff.To, "\n") {
				lines = append(lines, diff.Field+": "+cmp.Or(diff.From, "(none)")+" -> "+cmp.Or(diff.To, "(none)"))
			}
		}
		if len(lines) > 0 {
			f.Evidence = []report.Evidence{{Title: "what changed", Text: strings.Join(lines, "\n")}}
		}
		if model.At(o.Base.Content(), "spec", "ttlSecondsAfterFinished") != nil {
			f.Severity, f.Message = report.Warning, f.Message+" until the old Job has finished and been removed"
		}
		found = append(found, f)
	}
	return found
}

// leftoverRollingUpdate finds a Deployment that changes to Recreate under server-side apply. The API server has filled in
// rollingUpdate, which no manager owns, and so it stays.
func leftoverRollingUpdate(_ context.Context, _ *checker, o *change.Object) []finding {
	if o.Action != change.Update || !o.Head.Is("apps", "Deployment") || !appliesServerSide(o.To, o.Head) ||
		o.To.Policy.Treat(o.Head.View()).Recreates() {
		return nil
	}
	before := model.At(o.Base.Content(), "spec", "strategy")
	owned := model.As[map[string]any](before, "rollingUpdate")
	if o.Head.Text("spec", "strategy", "type") != "Recreate" || model.At(before, "type") == "Recreate" || len(owned) > 0 {
		return nil
	}
	f := errorAt("invalid-object", o.Head, "spec.strategy.type",
		"a server-side apply leaves the default spec.strategy.rollingUpdate in place, and the API server refuses that with Recreate")
	return []finding{f.withFix("first, in an earlier commit, write out maxSurge and maxUnavailable, so that the deployer owns them")}
}
