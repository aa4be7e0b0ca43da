package check

// This file holds the small languages that single fields are written in.

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"text/template/parse"

	shell "mvdan.cc/sh/v3/syntax"

	"github.com/sebumi/sebumi/internal/model"
)

type language struct {
	what, reader string
	// writes takes a field, and its last key or that of the JSON inside it.
	writes func(o *model.Object, field, key string) bool
	parse  func(text string) error
}

var languages = []language{
	{"a query", "Prometheus or Loki", func(_ *model.Object, _, key string) bool { return key == "expr" }, matchBrackets},
	{"a route's rule", "Traefik", func(o *model.Object, _, key string) bool {
		return key == "match" && strings.HasPrefix(o.Kind, "IngressRoute")
	}, matchBrackets},
	{"a regular expression", "Prometheus", func(o *model.Object, field, key string) bool {
		return key == "regex" && o.Group == "monitoring.coreos.com" && strings.Contains(field, "elabelings")
	}, func(text string) error { _, err := syntax.Parse(text, syntax.Perl); return err }},
	{"an alert's template", "Prometheus", func(o *model.Object, field, _ string) bool {
		return (o.Kind == "PrometheusRule" || o.Kind == "VMRule") && strings.HasPrefix(field, "spec.") &&
			strings.Contains(field, ".annotations")
	}, parseAlertTemplate},
	{"a script", "the shell", isScript, parseScript},
}

// queryText matches the strings and comments of PromQL and LogQL.
var queryText = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|` + "`[^`]*`|#.*")

var errBrackets = errors.New("its brackets do not match")

func matchBrackets(query string) error {
	const opening, closing = "([{", ")]}"
	var open []int
	for _, r := range queryText.ReplaceAllString(query, "") {
		if i := strings.IndexRune(opening, r); i >= 0 {
			open = append(open, i)
		} else if i := strings.IndexRune(closing, r); i >= 0 {
			if len(open) == 0 || open[len(open)-1] != i {
				return errBrackets
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		return errBrackets
	}
	return nil
}

// alertVariables declares those that Prometheus or vmalert define.
const alertVariables = "{{$labels := 0}}{{$value := 0}}{{$externalLabels := 0}}{{$externalURL := 0}}{{$expr := 0}}{{$activeAt := 0}}" +
	"{{$alertID := 0}}{{$groupID := 0}}{{$for := 0}}{{$type := 0}}{{$isPartial := 0}}"

func parseAlertTemplate(text string) error {
	_, err := parseTemplate("annotation", alertVariables+text)
	return err
}

// parseTemplate reads a Go template, whatever functions it calls.
func parseTemplate(name, text string) (*parse.Tree, error) {
	tree := parse.New(name)
	tree.Mode = parse.SkipFuncCheck
	return tree.Parse(text, "", "", map[string]*parse.Tree{})
}

var shellName = regexp.MustCompile(`^(/usr)?(/bin/)?(ba|a|da)?sh$`)

// isScript tells a ConfigMap's key that is named as a script, and the argument of a container that follows `sh -c`.
func isScript(o *model.Object, field, _ string) bool {
	if o.Kind == "ConfigMap" {
		return strings.HasPrefix(field, "data") && strings.HasSuffix(field, `.sh"]`)
	}
	if !strings.Contains(field, ".command[") && !strings.Contains(field, ".args[") {
		return false
	}
	for _, template := range o.PodTemplates() {
		for _, container := range template.Containers() {
			var fields, words []string
			for _, list := range []string{"command", "args"} {
				for i, word := range model.As[[]any](container.Content, list) {
					fields, words = append(fields, model.Item(container.Field+"."+list, i, word)), append(words, model.As[string](word))
				}
			}
			if i := slices.Index(fields, field); i > 1 && shellName.MatchString(words[0]) && commandOption.MatchString(words[i-1]) {
				return true
			}
		}
	}
	return false
}

var (
	commandOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	otherLanguage = regexp.MustCompile(`^#!.*(zsh|fish|python|node|perl|ruby)|(?m)^@test `)
)

// parseScript leaves out templates, and the inside of an expansion, which a shell reads only if it gets there.
func parseScript(text string) error {
	if strings.Contains(text, "{{") || otherLanguage.MatchString(text) {
		return nil
	}
	// Kubernetes turns $$ into $, and a shell takes a here-document that the end of the script cuts short.
	if strings.Contains(text, "$$") || strings.Contains(text, "<<") {
		return nil
	}
	_, err := shell.NewParser(shell.Variant(shell.LangBash)).Parse(strings.NewReader(expansion.ReplaceAllString(text, "x")), "")
	return err
}

var expansion = regexp.MustCompile(`\$\{[^{}\n]*\}`)
