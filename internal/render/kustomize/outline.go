package kustomize

import (
	"strings"

	"github.com/sebumi/sebumi/internal/tree"
)

// outline is all that an Index takes from most kustomizations: their kind, and the role and path of each reference.
// One with charts or plugins has none, since those take more to follow. Nor has one with an address, which may hold a password.
var outline = tree.NewFact(func(content []byte) string {
	k := parse("", content)
	if k.err != nil || k.uses("helmCharts", "helmChartInflationGenerator") {
		return ""
	}
	lines := []string{"Kustomization"}
	if k.isComponent() {
		lines[0] = "Component"
	}
	for _, r := range k.refs {
		if r.role == asPlugin || strings.ContainsAny(r.path, ":@\n") {
			return ""
		}
		lines = append(lines, string(rune(r.role))+r.path)
	}
	return strings.Join(lines, "\n")
})

// scan follows what a kustomization names, without opening it if its outline is known.
func (d *direct) scan(file string) {
	kind, refs, _ := strings.Cut(d.tree.Fact(outline, file), "\n")
	if kind == "" {
		if content, err := d.tree.ReadFile(file); err == nil {
			d.kustomization(parse(file, content))
		}
		return
	}
	d.component = kind == "Component"
	for line := range strings.Lines(refs) {
		d.follow([]ref{{role: role(line[0]), path: strings.TrimSuffix(line[1:], "\n")}})
	}
}
