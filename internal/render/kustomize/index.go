package kustomize

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/render/helm"
	"github.com/sebumi/sebumi/internal/render/kustomize/remote"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

// Inputs is what a build depends on.
type Inputs struct {
	// Reads holds each file that the build reads or looks for, in order and in the form of model.App.Reads.
	Reads []string
	// Includes are the local kustomization directories that this one names itself.
	Includes []string
	// Remote is set if the build needs a download.
	Remote bool
	// Component is set if the kustomization is a Component.
	Component bool
	// Generated is set if the build uses files that SchemaEdits wrote.
	Generated bool
}

// Index tells what the kustomizations of a tree read, without building them. It is safe for concurrent use.
type Index struct {
	tree   *tree.Tree
	dirs   cache.Memo[string, *direct]
	inputs cache.Memo[string, Inputs]
}

// Scan makes an index, which reads each kustomization when first asked.
func Scan(t *tree.Tree) *Index { return &Index{tree: t} }

// Tree is the one that it describes.
func (x *Index) Tree() *tree.Tree { return x.tree }

// Inputs gives the inputs of a build of dir. Where it cannot be sure, it names too many.
// Callers must not change its lists.
func (x *Index) Inputs(dir string) Inputs {
	return x.inputs.Value(dir, func() Inputs { return x.gather(dir) })
}

func (x *Index) gather(dir string) Inputs {
	start := &direct{tree: x.tree}
	// What a directory's own kustomization is looked for under comes with its closure.
	real, ok := start.look(dir)
	if !ok {
		return Inputs{Reads: start.reads}
	}
	top := x.direct(real)
	inputs := Inputs{
		Reads: start.reads, Includes: slices.Compact(slices.Sorted(slices.Values(top.includes))), Component: top.component,
	}
	for _, d := range x.closure(real) {
		parts := []*direct{d}
		if len(d.pluginDirs) > 0 {
			parts = append(parts, x.pluginsFromDirs(d))
		}
		for _, part := range parts {
			inputs.Reads = append(inputs.Reads, part.reads...)
			inputs.Remote = inputs.Remote || part.remote
			inputs.Generated = inputs.Generated || part.generated
		}
	}
	slices.Sort(inputs.Reads)
	inputs.Reads = slices.Clip(slices.Compact(inputs.Reads))
	return inputs
}

func (x *Index) closure(dirs ...string) []*direct {
	found := map[string]*direct{}
	for dirs = slices.Clone(dirs); len(dirs) > 0; dirs = dirs[1:] {
		if found[dirs[0]] == nil {
			found[dirs[0]] = x.direct(dirs[0])
			dirs = append(dirs, found[dirs[0]].includes...)
		}
	}
	return slices.Collect(maps.Values(found))
}

// direct is what one directory's kustomization names itself.
type direct struct {
	tree                         *tree.Tree
	dir                          string
	reads, includes, pluginDirs  []string
	remote, component, generated bool
}

func (x *Index) direct(dir string) *direct {
	return x.dirs.Value(dir, func() *direct {
		d := &direct{tree: x.tree, dir: dir}
		for _, file := range d.lookForKustomizations(dir) {
			d.scan(file)
		}
		return d
	})
}

func (d *direct) look(name string) (real string, ok bool) {
	real, links, err := d.tree.Resolve(name)
	if d.reads = append(d.reads, links...); err == nil && real != "." {
		d.reads = append(d.reads, real)
	}
	return real, err == nil
}

func (d *direct) lookIn(dir string) (real string, ok bool) {
	if real, ok = d.look(dir); ok && !d.tree.IsFile(real) {
		d.lookForKustomizations(real)
	}
	return real, ok
}

// lookForKustomizations gives the real names that dir's kustomization may have.
// If git lists one, the disk is not asked for ignored files under the other names.
func (d *direct) lookForKustomizations(dir string) (files []string) {
	entries, _ := d.tree.ReadDir(dir) // One that git ignores has none.
	listed := func(name string) bool { _, found := slices.BinarySearch(entries, name); return found }
	for _, name := range fileNames {
		if !listed(name) && slices.ContainsFunc(fileNames, listed) {
			d.reads = append(d.reads, path.Join(dir, name))
		} else if real, ok := d.look(path.Join(dir, name)); ok {
			files = append(files, real)
		}
	}
	return files
}

func (d *direct) read(name string) ([]byte, bool) {
	real, ok := d.look(name)
	if !ok {
		return nil, false
	}
	content, err := d.tree.ReadFile(real)
	return content, err == nil
}

func (d *direct) kustomization(k *kustomization) {
	d.component = k.isComponent()
	d.follow(k.refs)
	for _, chart := range values(k.root, "helmCharts", "helmChartInflationGenerator") {
		d.chart(chart, text(get(k.root, "helmGlobals"), "chartHome"))
		for _, old := range values(k.root, "helmChartInflationGenerator") {
			d.chart(chart, text(old, "chartHome"))
		}
	}
}

func (d *direct) follow(refs []ref) {
	for _, r := range refs {
		name := join(d.dir, r.path)
		d.generated = d.generated || isGenerated(r)
		switch _, isRemote := remote.Parse(r.path); {
		case r.path == "":
			if r.role == asPlugin {
				d.plugins([]byte(r.inline))
			}
		case isRemote && !d.tree.IsFile(name):
			d.remote = true
			d.look(name)
			if r.role == asPlugin {
				d.reads = append(d.reads, d.dir+"/")
			}
		case r.mayBeDir():
			d.include(r, name)
		case r.role == asSchema && isGenerated(r):
			content, _ := d.read(name)
			d.follow([]ref{{role: asData, path: schema.Source(content)}})
		default:
			d.look(name)
		}
	}
}

func (d *direct) include(r ref, name string) {
	real, ok := d.lookIn(name)
	switch {
	case !ok:
	case !d.tree.IsFile(real):
		if _, ok := File(d.tree, real); !ok {
			return
		}
		if d.includes = append(d.includes, real); r.role == asPlugin {
			d.pluginDirs = append(d.pluginDirs, real)
		}
	case r.role == asPlugin:
		content, _ := d.read(real)
		d.plugins(content)
	}
}

func (d *direct) plugins(content []byte) {
	for _, config := range pluginConfigs(content) {
		switch {
		case isChart(config):
			d.chart(config, "")
		case isBuiltIn(config):
			d.follow(pluginRefs(config))
		default:
			d.reads = append(d.reads, d.dir+"/")
			d.outsidePaths(config)
		}
	}
}

func (d *direct) chart(chart *yaml.Node, home string) {
	home = join(d.dir, cmp.Or(text(chart, "chartHome"), home, "charts"))
	name := cmp.Or(text(chart, "name"), text(chart, "chartName"))
	version := cmp.Or(text(chart, "version"), text(chart, "chartVersion"))
	d.reads = append(d.reads, helm.Reads(d.tree, path.Join(home, name))...)
	if cmp.Or(text(chart, "repo"), text(chart, "chartRepoUrl")) != "" {
		d.remote = true
		d.reads = append(d.reads, helm.Reads(d.tree, path.Join(home, name+"-"+version, name))...)
	}
	d.follow(paths(asData, chart, "valuesFile", "additionalValuesFiles", "values"))
}

// pluginsFromDirs covers plugin configurations that are themselves built. What they name is known only after
// that build, so it takes all of the directory that uses them, and any text in them that could lead out of it.
func (x *Index) pluginsFromDirs(user *direct) *direct {
	d := &direct{tree: x.tree, dir: user.dir}
	for _, source := range x.closure(user.pluginDirs...) {
		d.reads = append(d.reads, d.dir+"/")
		for _, name := range source.reads {
			content, _ := x.tree.ReadFile(name) // Most are only looked for.
			for _, config := range pluginConfigs(content) {
				d.outsidePaths(config)
				if isChart(config) {
					d.chart(config, "")
				} else if isBuiltIn(config) {
					d.follow(pluginRefs(config))
				}
			}
		}
	}
	return d
}

// outsidePaths reads whatever in a plugin's configuration looks like a path that leads out of the directory.
func (d *direct) outsidePaths(node *yaml.Node) {
	for _, child := range node.Content {
		d.outsidePaths(child)
	}
	for _, word := range strings.FieldsFunc(node.Value, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=,[]{}", r) }) {
		if yamltext.Text(node) == "" || !strings.Contains(word, "../") {
			continue
		}
		if real, ok := d.look(join(d.dir, word)); ok {
			d.reads = append(d.reads, real+"/")
		}
	}
}
