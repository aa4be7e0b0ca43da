package kustomize

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

var fileNames = yamltext.KustomizationNames

// File names the kustomization of dir, from the root of the tree.
func File(t *tree.Tree, dir string) (name string, ok bool) {
	for _, name := range fileNames {
		if name = path.Join(dir, name); t.IsFile(name) {
			return name, true
		}
	}
	return "", false
}

// role is what kustomize does with something that a kustomization names.
type role int

const (
	asResource role = iota
	asComponent
	asPlugin
	asPatch
	asSchema
	asConfiguration
	asData
)

// ref is one mention of a file, a directory or a URL, or text that stands in place of a file.
type ref struct {
	role         role
	path, inline string
	line         int
	// target is the selector of a patch.
	target *yaml.Node
	// opaque is set for a file that becomes one value of a ConfigMap or a Secret, whatever it holds.
	opaque bool
}

func (r ref) mayBeDir() bool { return r.role <= asPlugin }

// kustomization is as much of a kustomization file as can be read.
type kustomization struct {
	file string
	// root is nil if the file is empty or err is set.
	root *yaml.Node
	err  error
	refs []ref
}

// parsed is keyed by content, since most kustomizations are the same in every tree of a run.
var parsed cache.Memo[string, kustomization]

func parse(file string, content []byte) *kustomization {
	k, err := parsed.Get(string(content), func() (k kustomization, err error) {
		documents, err := yamltext.Documents(file, content)
		if err != nil {
			k.refs = guessRefs(content)
		} else if len(documents) > 0 {
			k.root, k.refs = documents[0], kustomizationRefs(documents[0])
		}
		return k, err
	})
	k.file, k.err = file, err
	return &k
}

// Bases lists the entries of a kustomization that may name a directory.
func Bases(file string, content []byte) []*yaml.Node {
	return values(parse(file, content).root, "resources", "bases", "components")
}

// guessRefs takes each list item of a file that does not parse as a possible resource.
func guessRefs(content []byte) (refs []ref) {
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == "-" && !strings.HasSuffix(words[1], ":") {
			refs = append(refs, ref{role: asResource, path: strings.Trim(words[1], `"'`)})
		}
	}
	return refs
}

// get finds a field as kustomize's decoder does: in any letter case, and the last of several.
func get(node *yaml.Node, key string) (found *yaml.Node) {
	for name, value := range yamltext.Fields(node) {
		if strings.EqualFold(name.Value, key) {
			found = value
		}
	}
	return found
}

func text(node *yaml.Node, key string) string { return yamltext.Text(get(node, key)) }

// values lists the items of the named lists, and the named scalars.
func values(node *yaml.Node, keys ...string) (list []*yaml.Node) {
	for _, key := range keys {
		value := get(node, key)
		if list = append(list, yamltext.Items(value)...); yamltext.Text(value) != "" {
			list = append(list, value)
		}
	}
	return list
}

// uses reports whether the kustomization sets any of the fields.
func (k *kustomization) uses(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		value := get(k.root, key)
		return value != nil && (len(value.Content) > 0 || yamltext.Text(value) != "")
	})
}

func (k *kustomization) isComponent() bool { return text(k.root, "kind") == "Component" }

func paths(r role, node *yaml.Node, keys ...string) (refs []ref) {
	for _, value := range values(node, keys...) {
		refs = append(refs, ref{role: r, path: yamltext.Text(value), line: value.Line})
	}
	return refs
}

// pathsOrText is for the fields whose items may be a file's name or its content.
func pathsOrText(r role, node *yaml.Node, keys ...string) []ref {
	refs := paths(r, node, keys...)
	for i, item := range refs {
		if strings.Contains(item.path, "kind") && (strings.Contains(item.path, "\n") || strings.HasPrefix(item.path, "{")) {
			refs[i].path, refs[i].inline = "", item.path
		}
	}
	return refs
}

func kustomizationRefs(root *yaml.Node) []ref {
	refs := slices.Concat(
		paths(asSchema, get(root, "openapi"), "path"),
		paths(asResource, root, "resources", "bases"),
		paths(asConfiguration, root, "configurations"),
		paths(asData, root, "crds"),
		paths(asComponent, root, "components"),
		pathsOrText(asPlugin, root, "generators", "transformers", "validators"),
		pathsOrText(asPatch, root, "patchesStrategicMerge"),
		replacementRefs(root),
	)
	for _, generator := range values(root, "configMapGenerator", "secretGenerator") {
		refs = append(refs, generatorRefs(generator)...)
	}
	for _, patch := range values(root, "patches", "patchesJson6902") {
		r := patchRef(patch)
		r.path = cmp.Or(r.path, yamltext.Text(patch)) // Before kustomize 5, a patch could be a plain file name.
		refs = append(refs, r)
	}
	return refs
}

func generatorRefs(generator *yaml.Node) []ref {
	refs := paths(asData, generator, "files")
	for i, file := range refs {
		refs[i].opaque = true
		if _, name, keyed := strings.Cut(file.path, "="); keyed {
			refs[i].path = name
		}
	}
	return append(refs, paths(asData, generator, "envs", "env")...)
}

func patchRef(patch *yaml.Node) ref {
	return ref{role: asPatch, path: text(patch, "path"), inline: text(patch, "patch"), line: patch.Line, target: get(patch, "target")}
}

func replacementRefs(node *yaml.Node) (refs []ref) {
	for _, replacement := range values(node, "replacements") {
		refs = append(refs, paths(asData, replacement, "path")...)
	}
	return refs
}

func isBuiltIn(config *yaml.Node) bool { return text(config, "apiVersion") == "builtin" }

func isChart(config *yaml.Node) bool {
	return isBuiltIn(config) && text(config, "kind") == "HelmChartInflationGenerator"
}

// pluginRefs lists what the configuration of a built-in plugin names, from the kustomization that uses it.
func pluginRefs(config *yaml.Node) []ref {
	return slices.Concat(
		generatorRefs(config), replacementRefs(config), paths(asData, config, "targetFilePath"),
		pathsOrText(asPatch, config, "paths", "patches"), []ref{patchRef(config)},
	)
}

// pluginConfigs reads a file of plugin configurations as far as it can.
func pluginConfigs(content []byte) (configs []*yaml.Node) {
	documents, _ := yamltext.Documents("", content) // The build reports a broken file.
	for _, document := range documents {
		if items := yamltext.Items(document, "items"); strings.HasSuffix(text(document, "kind"), "List") {
			configs = append(configs, items...)
		} else {
			configs = append(configs, document)
		}
	}
	return configs
}

// isGenerated reports whether a reference names a file that SchemaEdits writes.
func isGenerated(r ref) bool {
	name := path.Clean(r.path)
	return r.role == asSchema && name == schema.OpenAPIFile || r.role == asConfiguration && name == schema.ConfigurationsFile
}

// join resolves a reference. It leaves an absolute one as it is, for the tree to refuse.
func join(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}
