package check

import (
	"context"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
)

// secretTemplates parses the Go templates of External Secrets, whose controller writes no Secret if one fails.
func secretTemplates(_ context.Context, _ *revision, app *model.App) (found []finding) {
	for _, o := range app.Objects {
		if o.Group != "external-secrets.io" {
			continue
		}
		at, spec := "spec", o.Content()["spec"]
		if o.Kind == "ClusterExternalSecret" {
			at, spec = "spec.externalSecretSpec", model.At(spec, "externalSecretSpec")
		}
		model.Walk(at+".target.template", model.At(spec, "target", "template"), func(field string, value any) bool {
			if text, _ := value.(string); strings.Contains(text, "{{") && !isVariable(app, text) {
				if fault, fix := templateFault(field, text, spec); fault != "" {
					found = append(found, errorAt("invalid-text", o, field, "%s, so the Secret is never written", fault).withFix(fix))
				}
			}
			return true
		})
	}
	return found
}

func templateFault(field, text string, spec any) (fault, fix string) {
	var fetched []string
	for _, item := range model.As[[]any](spec, "data") {
		fetched = append(fetched, model.As[string](item, "secretKey"))
	}
	tree, err := parseTemplate(field[strings.LastIndex(field, ".template.")+len(".template."):], text)
	if err != nil {
		// The usual cause is a hyphen, which a field's name cannot have.
		for _, key := range fetched {
			if strings.Contains(key, "-") && strings.Contains(text, "."+key) {
				return "its template cannot write the key " + key + " after a dot (" + err.Error() + ")",
					`write {{ index . "` + key + `" }}`
			}
		}
		return "its template does not parse (" + err.Error() + ")", "correct the template"
	}
	if model.At(spec, "dataFrom") != nil || len(fetched) == 0 || tree.Root == nil {
		return "", ""
	}
	// Only at the top is the dot sure to be the fetched keys.
	for _, node := range tree.Root.Nodes {
		if action, ok := node.(*parse.ActionNode); ok {
			for _, argument := range action.Pipe.Cmds[0].Args {
				if key, ok := argument.(*parse.FieldNode); ok && !slices.Contains(fetched, key.Ident[0]) {
					return "its template reads the key " + key.Ident[0] + ", which spec.data does not fetch",
						"fetch it, or read one of " + prose.Some(fetched, namesListed)
				}
			}
		}
	}
	return "", ""
}
