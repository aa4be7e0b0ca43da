// Package discover turns a tree into its apps, with the files that each reads and what each depends on.
//
// A leaf kustomization is not always deployed, and what is deployed is not always a leaf. So discovery starts from the
// top-level apps, which have nothing above them, follows the declarations that those render, and keeps the top-level
// apps that no declared app turned out to deploy.
package discover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sebumi/sebumi/internal/deployer"
	"github.com/sebumi/sebumi/internal/deployer/plain"
	"github.com/sebumi/sebumi/internal/deployer/registry"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
)

var scan = deployer.Scanner(registry.All)

type discovery struct {
	*deployer.Repository
	model *model.Model
	// targets maps each *model.App to its *render.Target.
	targets  sync.Map
	apiFiles func() apiFiles
}

// Apps finds the apps of a tree. It renders only those that declare others.
func Apps(ctx context.Context, tools *render.Tools, stock, aware render.Builder) (*model.Model, error) {
	d := &discovery{Repository: scan(tools)}
	d.apiFiles = sync.OnceValue(d.findAPIFiles)
	d.model = &model.Model{Tree: tools.Tree, Snapshots: tools.Snapshots, Stock: d.renderer(stock), Aware: d.renderer(aware)}
	hierarchies, err := d.hierarchies(ctx)
	if err != nil {
		return nil, err
	}
	d.assignClusters(hierarchies)
	named := map[string]*render.Target{}
	for _, h := range hierarchies {
		for _, app := range h.apps {
			named[app.Name] = cmp.Or(named[app.Name], app)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		d.model.Apps = append(d.model.Apps, named[name].App)
	}
	resolveDependencies(hierarchies)
	d.trackAPIs(ctx)
	return d.model, nil
}

// Unrestricted reports whether a kustomization whose deployer is unknown may load files from anywhere in the tree.
func Unrestricted(tools *render.Tools) bool {
	return scan(tools).AnyUnrestricted()
}

func (d *discovery) target(app *model.App) *render.Target {
	if target, found := d.targets.Load(app); found {
		return target.(*render.Target)
	}
	// A caller may ask for a kustomization that is no app, such as a rehearsal's prerequisite.
	return plain.Kustomization(d.Repository, app.Path)
}

func (d *discovery) renderer(build render.Builder) func(context.Context, *model.App) model.Output {
	return func(ctx context.Context, app *model.App) model.Output {
		target := d.target(app)
		output := target.Render(ctx, build)
		d.AddSecrets(output)
		if d.follows(target) {
			return output
		}
		for _, o := range output.Objects {
			if d.DeployerOf(o) != nil {
				note := o.String() + " comes from a chart or a remote, so the app that it declares is not followed"
				output.Unresolved = append(output.Unresolved, note)
			}
		}
		return output
	}
}

// follows reports whether discovery renders an app, to find the apps that it declares.
func (d *discovery) follows(t *render.Target) bool {
	return t.Follow || model.Reaches(d.Declaring, t.Reads)
}

// register gives an app its parent and its environment, and makes it ready to be rendered.
func (d *discovery) register(t, parent *render.Target) {
	slices.Sort(t.Reads)
	t.Reads = slices.Compact(t.Reads)
	if parent != nil {
		t.Parent, t.Environment = parent.Name, cmp.Or(parent.Environment, t.Environment)
		t.GuessedValues = parent.GuessedValues
	}
	names, destinations := []string{t.Name}, []string{t.Cluster}
	if o := t.Declaration; o != nil {
		names = append(names, o.Name)
		destinations = append(destinations, o.Text("spec", "destination", "name"), o.Text("spec", "destination", "server"))
	}
	t.Environment = cmp.Or(d.Config.EnvironmentNamed(names, destinations), t.Environment)
	if t.Environment == "" && t.Path != "" {
		t.Environment = d.Config.EnvironmentOf(t.Path)
	}
	if t.Environment == "" && parent != nil && t.File != "" {
		t.Environment = d.Config.EnvironmentOf(t.File)
	}
	if t.Environment == "" && parent != nil {
		t.Environment = commonName(t.Reads, d.Config.EnvironmentOf)
	}
	if t.Environment == "" && t.Declaration != nil {
		t.Environment = d.Config.EnvironmentNamed(nil, []string{t.Declaration.Text("spec", "destination", "namespace")})
	}
	t.APIs = func(ctx context.Context, rendered bool) []string { return d.apisOf(ctx, t.App, rendered) }
	d.targets.Store(t.App, t)
}

// commonName returns the one name that items have, leaving out the empty one, or "" if they have several.
func commonName[Item any](items []Item, nameOf func(Item) string) string {
	found := ""
	for _, item := range items {
		name := nameOf(item)
		if !model.SameOrUnknown(name, found) {
			return ""
		}
		found = cmp.Or(found, name)
	}
	return found
}

// hierarchies expands the top-level apps that nothing else deploys.
func (d *discovery) hierarchies(ctx context.Context) ([]*hierarchy, error) {
	// Those that a declaration seems to deploy wait for the others, which saves expanding most of them.
	var first, later, childless []*render.Target
	for _, each := range d.Deployers {
		for _, top := range each.TopLevel(ctx, d.Repository) {
			d.register(top, nil)
			switch {
			case !d.follows(top):
				childless = append(childless, top)
			case d.namedElsewhere(top.App):
				later = append(later, top)
			default:
				first = append(first, top)
			}
		}
	}
	hierarchies := make([]*hierarchy, len(first))
	var group errgroup.Group
	for i, top := range first {
		group.Go(func() (err error) {
			hierarchies[i], err = d.expand(ctx, top)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	deployed := readers{}
	deployed.add(hierarchies...)
	slices.SortStableFunc(later, func(a, b *render.Target) int { return strings.Count(a.Path, "/") - strings.Count(b.Path, "/") })
	for _, top := range later {
		if len(deployed[top.File]) > 0 {
			continue
		}
		h, err := d.expand(ctx, top)
		if err != nil {
			return nil, err
		}
		hierarchies = append(hierarchies, h)
		deployed.add(h)
	}
	for _, top := range childless {
		hierarchies = append(hierarchies, &hierarchy{discovery: d, top: top, apps: []*render.Target{top}})
	}
	return deployed.dropDeployed(hierarchies), nil
}

// namedElsewhere reports whether a file that the app does not read names its directory, or one above.
func (d *discovery) namedElsewhere(app *model.App) bool {
	for dir := app.Path; ; dir = path.Dir(dir) {
		if slices.ContainsFunc(d.NamedIn[dir], func(file string) bool { return !model.Reads(app.Reads, file) }) {
			return true
		}
		if dir == "." {
			return false
		}
	}
}

// readers maps a file to the hierarchies in which a declared app reads it.
type readers map[string][]*hierarchy

func (r readers) add(hierarchies ...*hierarchy) {
	for _, h := range hierarchies {
		for _, app := range h.apps[1:] {
			for _, name := range app.Reads {
				if !slices.Contains(r[name], h) {
					r[name] = append(r[name], h)
				}
			}
		}
	}
}

// dropDeployed drops each hierarchy whose top-level app another deploys, the last found first. A top-level app that
// its own hierarchy deploys, as after `flux bootstrap`, gives way to the app that does so.
func (r readers) dropDeployed(hierarchies []*hierarchy) []*hierarchy {
	dropped := map[*hierarchy]bool{}
	for _, h := range slices.Backward(hierarchies) {
		deployedBy := r[h.top.File]
		dropped[h] = slices.ContainsFunc(deployedBy, func(other *hierarchy) bool { return other != h && !dropped[other] })
		if dropped[h] || !slices.Contains(deployedBy, h) {
			continue
		}
		h.apps = h.apps[1:]
		root := slices.IndexFunc(h.apps, func(app *render.Target) bool {
			return app.Parent == h.top.Name && model.Reads(app.Reads, h.top.File)
		})
		for i, app := range h.apps {
			if app.Parent == h.top.Name {
				app.Parent = ""
				if root >= 0 && i != root && model.Reads(h.apps[root].Reads, app.File) {
					app.Parent = h.apps[root].Name
				}
			}
		}
	}
	return slices.DeleteFunc(hierarchies, func(h *hierarchy) bool { return dropped[h] })
}

// resolveDependencies turns the declarations that apps wait for into names.
// One in another hierarchy counts if it is the only one that can share the app's cluster.
func resolveDependencies(hierarchies []*hierarchy) {
	declared := map[model.ID][]*render.Target{}
	for _, h := range hierarchies {
		for _, app := range h.apps {
			if app.Declaration != nil {
				id := app.Declaration.WithoutNamespace()
				declared[id] = append(declared[id], app)
			}
		}
	}
	for _, h := range hierarchies {
		for _, app := range h.apps {
			for _, need := range app.Needs {
				found := slices.DeleteFunc(slices.Clone(declared[need.WithoutNamespace()]), func(t *render.Target) bool {
					return !model.SameOrUnknown(t.Declaration.Namespace, need.Namespace) || !app.MayRunBeside(t.App)
				})
				own := slices.IndexFunc(found, func(t *render.Target) bool { return slices.Contains(h.declared[t.Declaration.ID], t) })
				if own >= 0 || len(found) == 1 {
					app.DependsOn = append(app.DependsOn, found[max(own, 0)].Name)
					continue
				}
				note := fmt.Sprintf("it depends on %s, which is not in its cluster's files",
					path.Join(need.Kind, need.Namespace, need.Name))
				app.Note("%s", note)
				app.Unresolved = append(app.Unresolved, note) // It may be rendered already.
			}
		}
	}
}
