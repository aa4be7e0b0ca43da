package check

import (
	"strings"
	"testing"
)

func TestWorkflowNames(t *testing.T) {
	right := object("argoproj.io/v1alpha1", "WorkflowTemplate", "w", `spec: {entrypoint: main, templates: [
  {name: main, steps: [[{name: one, template: backup}, {name: two, templateRef: {name: other, template: far}}]]},
  {name: backup, inputs: {parameters: [{name: claim}]}, script: {source: 'echo {{inputs.parameters.claim}}'}}]}`)
	with := func(old, text string, want ...string) scenario {
		return edited(text, want, extra, "", strings.Replace(right, old, text, 1))
	}
	const dangling = "error dangling-reference WorkflowTemplate/w: "
	expect(t, []scenario{
		with("main", "main"),
		with("entrypoint: main", "entrypoint: start", dangling+"no template start"),
		with("template: backup", "template: restore", dangling+"no template restore"),
		with("template: backup", "template: '{{item}}'"),
		with("name: claim", "name: volume", dangling+"no input parameter claim"),
	})
}
