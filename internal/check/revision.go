package check

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/model/reference"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

// Revision is the base or the head, as the workspace knows it.
type Revision struct {
	*model.Model
	Index   *kustomize.Index
	Catalog *schema.Catalog
}

// revision adds what the rules have worked out about it. A string in a key is a cluster, or a word.
type revision struct {
	Revision
	checker *checker
	graph   *reference.Graph

	files            cache.Memo[string, []string]
	mentions         cache.Memo[[2]string, []*model.App]
	owners           cache.Memo[string, map[model.ID][]*model.App]
	autoscalers      cache.Memo[*model.App, map[model.ID]*model.Object]
	crds             cache.Memo[*model.App, map[groupKind]*model.Object]
	crdApps          cache.Memo[[2]string, []*model.App]
	references       cache.Memo[*model.App, map[model.ID][]reference.Reference]
	mentionedTargets cache.Memo[[2]string, map[model.ID][]reference.Reference]
	schemas          cache.Memo[crdVersion, *versionSchema]
}

func newRevision(c *checker, s Revision) *revision {
	graph := reference.New(s.Model, referenceRows(c.Config.Check)...)
	graph.Searched = func(app *model.App) bool { return c.affected[app.Name] != nil }
	r := &revision{Revision: s, checker: c, graph: graph}
	graph.Mentioning = r.mentioning
	return r
}

// mentioning renders only those apps beside app that read a file with all the words.
func (r *revision) mentioning(ctx context.Context, app *model.App, words ...string) []*model.App {
	return r.mentions.Value([2]string{app.Cluster, strings.Join(words, " ")}, func() []*model.App {
		files := r.filesWith(words...)
		return r.Rendered(ctx, slices.DeleteFunc(r.Beside(app), func(a *model.App) bool { return !model.Reaches(files, a.Reads) })...)
	})
}

// usualWords are those that most runs look for. Which files hold them is remembered between runs.
var usualWords = func() map[string]tree.Fact {
	facts := map[string]tree.Fact{}
	for _, word := range []string{"${", "AppProject", "CustomResourceDefinition", "openshift.io/", "scaleTargetRef"} {
		facts[word] = tree.Holding(word)
	}
	return facts
}()

// filesWith lists the YAML and JSON files that hold all the words. Put the most selective word first.
func (r *revision) filesWith(words ...string) []string {
	if len(words) == 0 {
		return r.Tree.Files()
	}
	last := len(words) - 1
	return r.files.Value(strings.Join(words, " "), func() []string {
		if fact, usual := usualWords[words[0]]; usual && last == 0 {
			return r.Tree.Having(fact)
		}
		return slices.DeleteFunc(slices.Clone(r.filesWith(words[:last]...)), func(name string) bool {
			if !yamltext.IsYAML(name) && !strings.HasSuffix(name, ".json") {
				return true
			}
			text, _ := r.Tree.ReadFile(name) // The app that needs the file reports the error.
			return !bytes.Contains(text, []byte(words[last]))
		})
	})
}

// notValidated records that an object of the head was not validated, or only in part, with a skip that says so.
func (r *revision) notValidated(app *model.App, o *model.Object, depth report.Depth, skip report.Skip) {
	c := r.checker
	if r != c.head || c.affected[app.Name] == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if skip.What != "" {
		c.skipped[skip] = true
	}
	if changed := c.changed[appObject{app, o}]; changed != nil {
		c.outcomes[changed] = change.Outcome{Depth: depth, Reason: skip.Reason}
	}
}
