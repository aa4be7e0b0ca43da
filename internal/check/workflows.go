package check

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
)

var (
	inputUse = regexp.MustCompile(`\{\{\s*inputs\.parameters\.([\w-]+)\s*\}\}`)
	// templateCall matches the fields of a template in which a step or a task names another.
	templateCall = regexp.MustCompile(`^(steps\[[^\]]*\]|dag\.tasks)\[[^\]]*\]\.template$`)
)

// workflowNames finds the templates and inputs that an Argo workflow uses and does not define. Argo refuses to run it.
func workflowNames(_ context.Context, _ *revision, app *model.App) (found []finding) {
	for _, o := range app.Objects {
		if o.Group != "argoproj.io" || !strings.Contains(o.Kind, "Workflow") {
			continue
		}
		at, spec := "spec", o.Content()["spec"]
		if o.Kind == "CronWorkflow" {
			at, spec = "spec.workflowSpec", model.At(spec, "workflowSpec")
		}
		// Both bring definitions from elsewhere.
		if model.At(spec, "workflowTemplateRef") != nil || model.At(spec, "templateDefaults", "inputs") != nil {
			continue
		}
		needs := func(field, what, name string, defined any) {
			var names []string
			for _, item := range model.As[[]any](defined) {
				names = append(names, model.As[string](item, "name"))
			}
			if name != "" && !strings.Contains(name, "{{") && !isVariable(app, name) && !slices.Contains(names, name) {
				f := errorAt("dangling-reference", o, field, "it defines no %s %s; it has %s", what, name,
					cmp.Or(prose.Some(names, namesListed), "none"))
				f.detail = name
				found = append(found, f.withFix("correct the name, or define it"))
			}
		}
		templates := model.At(spec, "templates")
		needs(at+".entrypoint", "template", model.As[string](spec, "entrypoint"), templates)
		for i, template := range model.As[[]any](templates) {
			start := model.Item(at+".templates", i, template) + "."
			model.Walk("", template, func(field string, value any) bool {
				text, _ := value.(string)
				if templateCall.MatchString(field) {
					needs(start+field, "template", text, templates)
				}
				for _, use := range inputUse.FindAllStringSubmatch(text, -1) {
					needs(start+field, "input parameter", use[1], model.At(template, "inputs", "parameters"))
				}
				return lastKey(field) != "inline" // That has inputs of its own.
			})
		}
	}
	return found
}
