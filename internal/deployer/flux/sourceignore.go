package flux

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
	"github.com/sebumi/sebumi/internal/tree"
)

// ignoreFiles names the .sourceignore files that can apply to some files, those nearest to the top first.
func ignoreFiles(t *tree.Tree, files []string) (names []string) {
	seen := map[string]bool{}
	for _, file := range files {
		for dir := path.Dir(file); !seen[dir]; dir = path.Dir(dir) {
			if seen[dir] = true; t.IsFile(path.Join(dir, sourceignore.IgnoreFile)) {
				names = append(names, path.Join(dir, sourceignore.IgnoreFile))
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return names
}

// ignoredAmong tells which of some files the source controller leaves out of an artifact. ignore is the source's spec.ignore.
func ignoredAmong(t *tree.Tree, files []string, ignore *string) (isIgnored func(file string) bool) {
	// rules stands for all the patterns.
	patterns, rules := sourceignore.VCSPatterns(nil), []string{""}
	if ignore == nil {
		patterns = append(patterns, sourceignore.DefaultPatterns(nil)...)
	}
	for _, name := range ignoreFiles(t, files) {
		content, _ := t.ReadFile(name) // It has just been found.
		domain := strings.Split(name, "/")
		rules = append(rules, name, string(content))
		patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(string(content)), domain[:len(domain)-1])...)
	}
	if ignore != nil {
		patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(*ignore), nil)...)
		rules[0] = "spec.ignore: " + *ignore
	}
	matcher := sourceignore.NewMatcher(patterns)
	return func(file string) bool {
		match := func() (bool, error) { return matcher.Match(strings.Split(file, "/"), false), nil }
		matches, _ := matched.Get([]byte(file), match, rules...)
		return matches
	}
}

var matched = cache.NewRecent[bool]()

// withoutIgnored takes out of a local artifact those of the app's files that its source ignores. Call it once the reads are known.
func (p *planner) withoutIgnored(source artifact) artifact {
	files := model.Reached(source.local.Files(), p.Reads)
	p.Reads = append(p.Reads, ignoreFiles(source.local, files)...)
	isIgnored := ignoredAmong(source.local, files, source.ignore)
	var edits []tree.Edit
	for _, file := range files {
		if isIgnored(file) && path.Base(file) != sourceignore.IgnoreFile {
			edits = append(edits, tree.Edit{File: file, Delete: true})
			// Of a whole repository, it is no news that the artifact lacks the settings of other tools.
			if slices.Contains(p.Reads, file) || !slices.Contains(p.Reads, "./") {
				source.ignored = append(source.ignored, file)
			}
		}
	}
	if whole := source.local; len(edits) > 0 {
		source.open = func(context.Context) (*tree.Tree, error) { return whole.With(edits...) }
	}
	return source
}

// explain adds to a failed build's error which files the source leaves out.
func (a artifact) explain(err error) error {
	if err == nil || len(a.ignored) == 0 {
		return err
	}
	return fmt.Errorf("%w\nFlux's artifact lacks %s, because of .sourceignore, the source's spec.ignore, or Flux's own exclusions",
		err, prose.Some(a.ignored, 3))
}
