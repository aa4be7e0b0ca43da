package reference

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/model"
)

// Graph resolves the references of one model. It renders and indexes only what it is asked about, and is safe for concurrent use.
type Graph struct {
	model *model.Model
	rows  map[string][]*Row
	// kinds are those that a row can name.
	kinds []string
	// Searched reports whether to look in an app whatever its namespace, as in those that a change affects. It may be nil.
	Searched func(*model.App) bool
	// Mentioning renders the apps beside one that read a file with all of some words. It may be nil.
	Mentioning func(ctx context.Context, beside *model.App, words ...string) []*model.App

	indexes   cache.Memo[scope, index]
	workloads cache.Memo[*model.App, map[model.ID]bool]
}

// scope is the targets of one kind in an app or, with no app, in the apps of a cluster that can fill a namespace.
type scope struct {
	app                      *model.App
	cluster, namespace, kind string
}

// index lists targets under their name, under each of their labels as "key=value", and all of them under "".
type index map[string][]Target

// New makes the graph of a model, with the built-in rows and any more.
func New(m *model.Model, more ...Row) *Graph {
	g := &Graph{model: m, rows: map[string][]*Row{}}
	kinds := sets.New("ReferenceGrant", "DestinationRule") // Refine functions name these.
	for _, row := range slices.Concat(table, more) {
		kinds.Insert(strings.Fields(row.To)...)
		for kind := range strings.FieldsSeq(row.From) {
			g.rows[kind] = append(g.rows[kind], &row)
		}
	}
	g.kinds = sets.List(kinds)
	return g
}

// Knows reports whether the table has a kind, at either end of a row.
func (g *Graph) Knows(kind string) bool { return g.rows[kind] != nil || slices.Contains(g.kinds, kind) }

// InApp finds the targets of a reference in its own app.
func (g *Graph) InApp(ref Reference) []Target {
	return g.indexes.Value(scope{app: ref.App, kind: ref.To.Kind}, func() index { return newIndex(ref.To.Kind, ref.App) }).find(ref)
}

// Resolve finds the targets of a reference in its own app or else in its cluster, most of which it must then render.
func (g *Graph) Resolve(ctx context.Context, ref Reference) []Target {
	if own := g.InApp(ref); len(own) > 0 && len(ref.Missing(own)) == 0 {
		return own
	}
	// Most targets are in a file, and then no chart need be rendered.
	if ref.Selector == nil && ref.To.Name != "" && ref.To.Namespace == "" && g.Mentioning != nil {
		var found []Target
		for _, app := range g.Mentioning(ctx, ref.App, ref.To.Kind, ref.To.Name) {
			if there := ref; app == ref.App || !g.Alternatives(ref.App, app) {
				there.App = app
				found = append(found, g.InApp(there)...)
			}
		}
		if len(found) > 0 && len(ref.Missing(found)) == 0 {
			return found
		}
	}
	return g.inCluster(ctx, ref)
}

// Candidates lists all targets of the kind and in the namespace that a reference names.
func (g *Graph) Candidates(ctx context.Context, ref Reference) []Target {
	ref.To.Name, ref.Selector = "", nil
	return g.inCluster(ctx, ref)
}

func (g *Graph) inCluster(ctx context.Context, ref Reference) []Target {
	all := g.indexes.Value(scope{nil, ref.App.Cluster, ref.To.Namespace, ref.To.Kind}, func() index {
		return newIndex(ref.To.Kind, g.model.Rendered(ctx, g.AppsIn(ref.App, ref.To.Namespace)...)...)
	})
	others := slices.DeleteFunc(all.find(ref), func(t Target) bool { return t.App == ref.App || g.Alternatives(ref.App, t.App) })
	return append(g.InApp(ref), others...)
}

// AppsIn lists the apps beside one that may have objects in a namespace, or in any if that is empty. Charts and remotes
// that are installed into another namespace are left out: they are slow to render, and seldom have any.
func (g *Graph) AppsIn(beside *model.App, namespace string) []*model.App {
	return slices.DeleteFunc(g.model.Beside(beside), func(app *model.App) bool {
		slow := (app.Policy.Helm || app.Path == "") && (g.Searched == nil || !g.Searched(app))
		return slow && !model.SameOrUnknown(app.Namespace, namespace)
	})
}

func newIndex(kind string, apps ...*model.App) index {
	x := index{}
	for _, app := range apps {
		for _, o := range app.Objects {
			for _, t := range targets(app, o, kind) {
				keys := []string{"", t.Name}
				for key, value := range t.Labels {
					keys = append(keys, key+"="+value)
				}
				for _, key := range slices.Compact(keys) {
					x[key] = append(x[key], t)
				}
			}
		}
	}
	return x
}

func (x index) find(ref Reference) (found []Target) {
	candidates, selector := x[ref.To.Name], labels.Everything()
	if ref.Selector != nil {
		selector = ref.Selector
	}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		value, exact := selector.RequiresExactMatch(requirement.Key())
		if having := x[requirement.Key()+"="+value]; exact && len(having) < len(candidates) {
			candidates = having
		}
	}
	for _, t := range candidates {
		if model.SameOrUnknown(t.Namespace, ref.To.Namespace) && selector.Matches(t.Labels) {
			found = append(found, t)
		}
	}
	return found
}

// Alternatives reports whether two apps that nothing is known to deploy are one app for two clusters, such as overlays
// for two regions. The sign is a workload that both hold. Such apps neither collide nor resolve each other's references.
func (g *Graph) Alternatives(a, b *model.App) bool {
	theirs := g.workloadsOf(b)
	for id := range g.workloadsOf(a) {
		if theirs[id] {
			return true
		}
	}
	return false
}

func (g *Graph) workloadsOf(app *model.App) map[model.ID]bool {
	return g.workloads.Value(app, func() map[model.ID]bool {
		ids := map[model.ID]bool{}
		for _, o := range app.Objects {
			if app.Declaration == nil && len(o.PodTemplates()) > 0 {
				ids[app.Place(o.ID)] = true
			}
		}
		return ids
	})
}
