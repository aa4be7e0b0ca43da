package ytt

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

var (
	directive = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\x{feff}?#@\s*(load\(|data/values|overlay/|def \w+\()`)
	})
	objectKind = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^kind:`) })
)

var isTemplate = tree.NewMark(func(text []byte) bool { return bytes.Contains(text, []byte("#@")) && directive().Match(text) })

// Dirs lists the directories that are ytt apps, in order. ytt reads a directory with all below it, so an app is the
// topmost directory that holds a template. One that holds only values or overlays is part of an app, or no app.
func Dirs(t *tree.Tree) []string {
	marked := map[string]bool{}
	for _, name := range t.Having(isTemplate) {
		if yamltext.IsYAML(name) && !strings.Contains(name, "_ytt_lib/") {
			marked[path.Dir(name)] = true
		}
	}
	var dirs []string
	for _, dir := range slices.Sorted(maps.Keys(marked)) {
		if !below(marked, dir) && holdsObjects(t, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func below(marked map[string]bool, dir string) bool {
	for dir != "." {
		if dir = path.Dir(dir); marked[dir] {
			return true
		}
	}
	return false
}

func holdsObjects(t *tree.Tree, dir string) bool {
	return slices.ContainsFunc(t.Under(dir), func(name string) bool {
		if !yamltext.IsYAML(name) {
			return false
		}
		content, _ := t.ReadFile(name)
		return objectKind().Match(content) || bytes.Contains(content, []byte("\n--- #@"))
	})
}
