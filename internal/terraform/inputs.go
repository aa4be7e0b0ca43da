package terraform

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// assignment gives one of a root's variables a value.
type assignment struct {
	name string
	// value is unknown unless it is a string, and strings are all those within it.
	value   string
	strings []string
}

// readInputs lists the assignments to a root's variables, in Terraform's order: the last one wins.
func readInputs(root *Root, top *module) []assignment {
	var inputs []assignment
	expression := func(name string, expr hcl.Expression) {
		inputs = append(inputs, assignment{name, (&scope{top, map[string]string{}}).eval(expr), literals(expr)})
	}
	pair := func(text string) {
		name, value, _ := strings.Cut(text, "=")
		found := []string{value}
		if body, whole, _ := parse("", []byte("value = "+value)); whole {
			found = append(found, literals(attributes(body)["value"].Expr)...)
		}
		inputs = append(inputs, assignment{name, value, found})
	}
	file := func(name string) {
		content, _ := root.tree.ReadFile(root.join(name)) // Most are optional, and a plan reports the others.
		body, _, _ := parse(name, content)
		for name, attribute := range attributes(body) {
			expression(name, attribute.Expr)
		}
	}
	for name, variable := range top.variables {
		if preset := variable["default"]; preset != nil {
			expression(name, preset.Expr)
		}
	}
	environ := append(os.Environ(), root.Settings.CommandEnvs.For("plan")...)
	for _, variable := range environ {
		if text, ok := strings.CutPrefix(variable, "TF_VAR_"); ok {
			pair(text)
		}
	}
	for _, name := range root.automaticVarFiles() {
		file(name)
	}
	for _, flag := range root.flags("plan", environ) {
		switch name, value := splitFlag(flag); name {
		case "var":
			pair(value)
		case "var-file":
			file(value)
		}
	}
	return inputs
}

func (r *Root) automaticVarFiles() []string {
	names, _ := r.tree.ReadDir(r.Path) // It holds a Terraform file.
	names = slices.Clone(names)
	if disk := r.tree.Root(); disk != "" {
		entries, _ := os.ReadDir(filepath.Join(disk, r.Path)) // Git often ignores these files.
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".auto.tfvars") })
	slices.Sort(names)
	return append([]string{"terraform.tfvars", "terraform.tfvars.json"}, slices.Compact(names)...)
}

func knownInputs(root *Root) map[string]string {
	values := map[string]string{}
	for _, input := range root.inputs {
		values[input.name] = input.value
	}
	return values
}
