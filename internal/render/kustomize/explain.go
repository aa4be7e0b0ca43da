package kustomize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/prose"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/worker"
)

// maxMessage cuts kustomize's messages, some of which quote a whole object.
const maxMessage = 400

var (
	// wrapping is what kustomize puts before a cause on its way up through a directory.
	wrapping = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:recursed (?:accumulation of|merging from) path|couldn't make target for path) '(.*?)': `)
	})
	// about is how kustomize names the file that it failed on.
	about = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)(?:accumulating|merging) resources from '(.*?)': (.*?)(?:': ` +
			`(?:must build at directory|Get "|failed to run|no 'git'|URL is a git).*)?$`)
	})
	// unmerged is a generator's failure, which kustomize prints with Go's own syntax.
	unmerged = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`merging from generator .*Kind:"(\w+)".*Name:"(.*?)".*?} (.*)`)
	})
	advice = map[string]string{
		"does not exist; cannot merge or replace":   " is to merge or replace, but no base has that object",
		"exists; behavior must be merge or replace": " needs `behavior: merge` or `replace`, since that object exists",
	}
	mounts       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(mountPrefix + `(-[0-9a-f]+)?/?`) })
	unknownField = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`unknown field "(.*?)"|struct field \w*\.(\w+)`) })
)

// explain turns the failure of a build into a short message at a file and line.
func (g *bundler) explain(ctx context.Context, in *bundle, err error) error {
	switch {
	case ctx.Err() != nil || errors.Is(err, fault.ErrUnavailable):
		return err
	case g.firstProblem != nil:
		return g.firstProblem
	}
	l, message := g.innermost(in, err.Error())
	if errors.Is(err, worker.ErrLimit) {
		return l.errorAt(0, "%w", err)
	}
	if strings.HasPrefix(message, "invalid Kustomization") {
		return l.invalid(message)
	}
	if match := about().FindStringSubmatch(message); match != nil {
		i := slices.IndexFunc(g.inputs, func(in input) bool { return in.level == l && in.path == match[1] })
		if i >= 0 {
			return g.inputs[i].explain(match[2])
		}
	}
	for _, in := range g.inputs {
		if strings.HasPrefix(message, "invalid schema file") && in.role == asSchema {
			return in.explain(message)
		}
	}
	line := g.failingStep(ctx, in, l, err.Error())
	for _, in := range g.inputs {
		if in.level == l && in.line == line && in.role == asPatch {
			return in.explain(message)
		}
	}
	return l.errorAt(line, "%s", short(message))
}

// innermost finds the level at which the build failed, and the message without what the levels above put before it.
func (g *bundler) innermost(in *bundle, message string) (*level, string) {
	l := g.visited[in.Root]
	// The error of a component is quoted, once for each component that it passes through.
	for {
		_, quoted, _ := strings.Cut(message, "accumulateDirectory: ")
		inner, err := strconv.Unquote(quoted)
		if err != nil {
			break
		}
		message = inner
	}
	if all := wrapping().FindAllStringSubmatchIndex(message, -1); all != nil {
		last := all[len(all)-1]
		if inner := g.visited[message[last[2]:last[3]]]; inner != nil {
			l = inner
		}
		message = message[last[1]:]
	}
	return l, message
}

func short(message string) string {
	// Kustomize quotes whole configurations, and those of secretGenerator hold secrets.
	if before, rest, found := strings.Cut(message, " with config: `"); found {
		message = before + ": " + rest[strings.LastIndex(rest, "`: ")+len("`: "):]
	}
	if match := unmerged().FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("the generator of %s/%s%s", match[1], match[2], cmp.Or(advice[match[3]], ": "+match[3]))
	}
	for _, quote := range []string{
		" in object ", " from [patch: ", " [patch: ", "; failed to find unique target", "literal sources [",
	} {
		message, _, _ = strings.Cut(message, quote)
	}
	if strings.HasSuffix(message, "loading KV pairs: ") {
		message = "a literal of a generator is not KEY=VALUE"
	}
	message = strings.Join(strings.Fields(mounts().ReplaceAllString(message, "")), " ")
	message = strings.NewReplacer(".[noGrp]", "", ".[noNs]", "", ".[noVer]", "").Replace(message)
	return prose.Cut(message, maxMessage)
}

// invalid places the complaint of kustomize's decoder at the field that it names.
func (l *level) invalid(message string) error {
	message = strings.TrimPrefix(message, "invalid Kustomization: json: ")
	line := 0
	if match := unknownField().FindStringSubmatch(message); match != nil {
		line = lineOfKey(l.root, match[1]+match[2])
	}
	return l.errorAt(line, "invalid kustomization: %s", short(message))
}

func lineOfKey(node *yaml.Node, name string) int {
	for key := range yamltext.Fields(node) {
		if key.Value == name {
			return key.Line
		}
	}
	if node == nil {
		return 0
	}
	for _, child := range node.Content {
		if line := lineOfKey(child, name); line > 0 {
			return line
		}
	}
	return 0
}

// place is the input's file, if it is one in a tree.
func (in input) place() (string, bool) {
	name := join(in.level.dir, in.path)
	return name, in.path != "" && in.level.tree.IsFile(name)
}

// explain blames an input's own line if it does not parse, and otherwise the line that names it.
func (in input) explain(message string) error {
	name, isFile := in.place()
	label := fetch.Public(in.path)
	switch {
	case in.path == "":
		label = "inline text"
	case strings.HasPrefix(path.Base(in.path), inflatedPrefix):
		label = "the chart's output"
	}
	if !isFile {
		name = label
	}
	documents, err := yamltext.Documents(name, in.content)
	for _, document := range documents {
		kind := yamltext.Text(document, "kind")
		unnamed := yamltext.Text(document, "metadata", "name") == "" && !strings.HasSuffix(kind, "List")
		if err == nil && in.role == asResource && (kind == "" || unnamed) {
			err = fault.At(name, document.Line, "not a Kubernetes object: it needs kind and metadata.name")
		}
	}
	switch {
	case err == nil:
		if in.role == asPatch && in.path == "" {
			label = "patch"
		}
		return in.level.errorAt(in.line, "%s: %s", label, short(message))
	case isFile:
		return in.level.within(err)
	}
	return in.level.errorAt(in.line, "%w", err)
}

// failingStep finds the line of the patch or other step at which a level fails, by building with fewer of them.
// It returns zero if the failure comes with none.
func (g *bundler) failingStep(ctx context.Context, in *bundle, l *level, failure string) int {
	steps := values(l.root, "patchesStrategicMerge", "patches", "patchesJson6902", "replicas", "replacements", "transformers")
	failsWith := func(count int) bool {
		trial := *in
		trial.Files, trial.Real = maps.Clone(in.Files), maps.Clone(in.Real)
		err := g.edit(&trial, l, func(k *types.Kustomization) error {
			keep(&k.PatchesStrategicMerge, &count) //nolint:staticcheck // Repositories still use it.
			keep(&k.Patches, &count)
			keep(&k.PatchesJson6902, &count) //nolint:staticcheck // Repositories still use it.
			keep(&k.Replicas, &count)
			keep(&k.Replacements, &count)
			keep(&k.Transformers, &count)
			return nil
		})
		if err == nil {
			_, err = g.builder.run(ctx, &trial)
		}
		return err != nil && err.Error() == failure
	}
	count := sort.Search(len(steps), failsWith)
	if count == 0 {
		return 0
	}
	return steps[count-1].Line
}

func keep[T any](list *[]T, count *int) {
	*list = (*list)[:min(len(*list), *count)]
	*count -= len(*list)
}

// checkAliases refuses aliases that expand without bound, which kustomize would follow until it ran out of memory.
func (in input) checkAliases() error {
	if in.role > asPatch || !yamltext.HasAnchor(in.content) {
		return nil
	}
	if _, err := boundedAliases.Get(in.content, func() (bool, error) { return true, yamltext.CheckAliases("", in.content) }); err != nil {
		return in.explain("")
	}
	return nil
}

var boundedAliases = cache.NewRecent[bool]()
