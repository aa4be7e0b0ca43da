package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// start compares with a program that imports the same libraries and does nothing.
func (b *bench) start() {
	source := "package main\n\nfunc main() {}\n"
	const format = `{{if not .Standard}}{{if .Module.Main}}{{join .Imports "\n"}}{{end}}{{end}}`
	imports := slices.Sorted(strings.FieldsSeq(b.run("", "go", "list", "-deps", "-f", format, "./cmd/sebumi")))
	for _, name := range slices.Compact(imports) {
		if !strings.HasPrefix(name, "github.com/sebumi/") {
			source = strings.Replace(source, "\n\n", "\n\nimport _ \""+name+"\"\n\n", 1)
		}
	}
	// It must lie in the module, to get the same versions.
	dir, empty := filepath.Join(".tools", "empty"), filepath.Join(b.dir, "empty")
	b.write(dir, map[string]string{"main.go": source})
	defer os.RemoveAll(dir)
	b.run("", "go", "build", "-ldflags=-s -w", "-o", empty, "./"+dir)
	times := inTurn(10**runs, b.quiet("", *binary, "version"), b.quiet("", empty))
	slower("sebumi version, against an empty program", times[0], times[1])
}
