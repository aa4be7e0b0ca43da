package render

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/render/kustomize/remote"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

var mayNameRemote = tree.NewMark(func(text []byte) bool {
	return slices.ContainsFunc([]string{"://", "github.com", "git@"}, func(sign string) bool { return bytes.Contains(text, []byte(sign)) })
})

// WithOwnRemotes turns each remote base that is this repository's default branch into a relative path. Once the change
// is merged, that branch is the tree. Every line keeps its number.
func WithOwnRemotes(t *tree.Tree, remotes func() []string) *tree.Tree {
	var edits []tree.Edit
	for _, name := range t.Files() {
		if !yamltext.IsKustomization(name) || t.IsLink(name) || t.Fact(mayNameRemote, name) == "" {
			continue
		}
		text, _ := t.ReadFile(name) // Its build reports a file that is unreadable or broken.
		lines, edited := strings.SplitAfter(string(text), "\n"), false
		for _, base := range kustomize.Bases(name, text) {
			ref, isRemote := remote.Parse(base.Value)
			isOwn := func(own string) bool { return repository(own) != "" && repository(own) == repository(ref.Repo) }
			dir := Clean(ref.Dir)
			if !isRemote || ref.File != "" || ref.Revision != "" && ref.Revision != "HEAD" || base.Line > len(lines) ||
				!slices.ContainsFunc(remotes(), isOwn) || tree.Within(path.Dir(name), dir) {
				continue
			}
			relative, _ := filepath.Rel(path.Dir(name), dir) // Both are relative to the tree.
			lines[base.Line-1], edited = strings.Replace(lines[base.Line-1], base.Value, "./"+filepath.ToSlash(relative), 1), true
		}
		if edited {
			edits = append(edits, t.Put(name, strings.Join(lines, "")))
		}
	}
	if edited, err := t.With(edits...); err == nil {
		return edited
	}
	return t
}
