package check

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
)

// eachNewString visits the strings of the head's object that the base's has nowhere, and those of the JSON inside them.
func eachNewString(o *change.Object, visit func(field, key, text string)) {
	walk := func(object *model.Object, visit func(field, key, text string)) {
		model.Walk("", object.Content(), func(field string, value any) bool {
			var inner any
			text, isText := value.(string)
			if !isText {
				return true
			} else if jsonStart.MatchString(text) && json.Unmarshal([]byte(text), &inner) == nil {
				model.Walk("", inner, func(innerField string, value any) bool {
					visit(field, lastKey(innerField), model.As[string](value))
					return true
				})
			}
			visit(field, lastKey(field), text)
			return true
		})
	}
	old, visited := map[string]bool{"": true}, map[[2]string]bool{}
	if o.Base != nil {
		walk(o.Base, func(_, _, text string) { old[text] = true })
	}
	walk(o.Head, func(field, key, text string) {
		if !old[text] && !visited[[2]string{key, text}] {
			visited[[2]string{key, text}] = true
			visit(field, key, text)
		}
	})
}

func lastKey(field string) string { return field[strings.LastIndex(field, ".")+1:] }

// brokenURL matches the start of a web address with a slip in its scheme.
var brokenURL = regexp.MustCompile(`^(https?:/[a-z0-9]|https?//|https?://https?://|(htp|htps|htttp|htttps|ttps|hhttps?|httpss)://)`)

const clusterDomain = ".svc.cluster.local"

var serviceDomain = regexp.MustCompile(`\.[a-z]{2,4}\.c[a-z]{5,7}\.l[a-z]{3,5}\b`)

// brokenStrings finds slips in the addresses, API groups, queries and Helm values that a change brings into an object.
func brokenStrings(_ context.Context, _ *checker, o *change.Object) (found []finding) {
	if o.Head == nil || o.Head.IsCRD() || o.Head.Kind == "Secret" {
		return nil
	}
	eachNewString(o, func(field, key, text string) {
		report := func(message, fix string) {
			f := errorAt("invalid-text", o.Head, field, "%s", message).withFix(fix)
			if o.To.Path == "" && o.Base == nil {
				f = f.asWarning() // It may well be the published chart's own.
			}
			found = append(found, f)
		}
		if brokenURL.MatchString(text) {
			report("the address starts with "+brokenURL.FindString(text), "start it with http:// or https://")
		}
		for _, domain := range serviceDomain.FindAllString(text, -1) {
			if prose.Near(domain, clusterDomain) {
				report("an address ends in "+domain, "end it in "+clusterDomain)
			}
		}
		if strings.HasPrefix(key, "apiGroups[") && strings.HasSuffix(o.Head.Kind, "Role") && strings.Contains(text, "/") {
			report("the rule grants nothing, since "+text+" is not an API group", "leave out the version")
		}
		for _, l := range languages {
			if !l.writes(o.Head, field, key) || strings.Contains(text, model.Placeholder) {
				continue
			}
			if err := l.parse(text); err != nil {
				report(fmt.Sprintf("%s does not parse: %v", l.what, err), "correct it: "+l.reader+" will refuse it")
			}
		}
		if expression := unrenderedValue(o, field, text); expression != "" {
			report(expression+" comes from a Helm value and is left as it is, since the chart does not pass that value through `tpl`",
				"write the value out, or have the chart call `tpl`")
		}
	})
	return found
}

var valueExpression = regexp.MustCompile(`\{\{-?\s*\$?\.Values\.([\w.]+)[^}]*\}\}`)

// unrenderedValue returns a template expression that went from a release's values into a text as it was written.
func unrenderedValue(o *change.Object, field, text string) string {
	// A declaration or a file of YAML hands its values on to another chart.
	if !strings.Contains(text, ".Values.") || strings.Contains(field, "yaml") || o.Head.DeclaresApps() {
		return ""
	}
	for _, match := range valueExpression.FindAllStringSubmatch(text, -1) {
		for _, release := range o.To.Releases {
			written := false
			model.Walk("", release.Values, func(_ string, value any) bool {
				written = written || strings.Contains(model.As[string](value), match[0])
				return !written
			})
			if written {
				return match[0]
			}
		}
	}
	return ""
}
