package check

import (
	"context"
	"fmt"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/pipelines/report"
)

// rule has one of four forms. To add a rule, write its function in a new file, and add a line to rules.
type rule struct {
	// state judges an app as it stands in one revision. What it finds in the base too is marked as existing.
	state func(context.Context, *revision, *model.App) []finding
	// app judges the change to an app that the head has. The base's app is nil if it is new, or does not render.
	app func(context.Context, *checker, *change.App) []finding
	// object judges what happens to one changed object, which may be its deletion.
	object func(context.Context, *checker, *change.Object) []finding
	// change judges the change as a whole, and names the app of each finding itself.
	change func(context.Context, *checker) []finding
	// neighbours is set for a rule that also runs on the unchanged apps of a cluster, when the change can break them.
	neighbours bool
	// alone is set for a rule that also runs on a changed manifest that no app reads.
	alone bool
}

var rules = []rule{
	{state: stockDiffers},
	{state: leakedDirectives},
	{state: apiLifecycle, alone: true},
	{state: invalidBuiltins, alone: true},
	{state: invalidResources, neighbours: true, alone: true},
	{state: replicasOutsideAutoscaler, neighbours: true},
	{state: undefinedVariables},
	{state: ownedTwice},
	{app: deadEntries},
	{object: immutableFields},
	{object: leftoverRollingUpdate},
	{object: dataLoss},
	{app: regeneratedSecrets},
	{object: droppedVersions},
	{app: helmValues},
	{app: helmCRDs},
	{app: danglingReferences, neighbours: true},
	{app: missingNamespaces},
	{state: probePorts, alone: true},
	{state: workflowNames, alone: true},
	{object: embeddedFiles, alone: true},
	{object: brokenStrings, alone: true},
	{object: misplacedMetadata, alone: true},
	{state: secretTemplates, alone: true},
	{state: cronSchedules, alone: true},
	{state: unlikelyQuantities, alone: true},
	{state: deployerRefusals, neighbours: true},
	{change: changedImages},
}

// namesListed is how many names a message gives before it only counts the rest.
const namesListed = 5

type finding struct {
	report.Finding
	// detail tells it from other findings of the same rule, object and field.
	detail string
	// crdApp names the app with the CRD, for a fault in a custom resource that the change does not touch.
	crdApp string
	// clue is its cause, where a repair can use that.
	clue Clue
}

// errorAt makes an error about a field of an object.
func errorAt(rule string, o *model.Object, field, format string, args ...any) finding {
	f := report.Finding{Rule: rule, Severity: report.Error, Object: o.String(), Namespace: o.Namespace, Field: field}
	f.Message = fmt.Sprintf(format, args...)
	return finding{Finding: f}
}

func (f finding) withFix(fix string) finding {
	f.Fix = fix
	return f
}

func (f finding) asWarning() finding {
	f.Severity = report.Warning
	return f
}

// identity is the same for the same fault in another revision.
func (f finding) identity() [5]string {
	return [...]string{f.Rule, model.Stem(f.Object), f.Namespace, f.Field, f.detail}
}
