package schema

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render/document"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
)

// crd is a CustomResourceDefinition whose schemas are parsed only when needed.
type crd struct {
	group, kind   string
	clusterScoped bool
	versions      map[string]crdVersion
	object        func() *model.Object
}

type crdVersion struct {
	// replicas is the path of the scale subresource, such as ".spec.replicas".
	replicas string
	// schema gives nil if the version has none.
	schema func() *yaml.Node
}

// contents is what a file of manifests holds.
type contents struct {
	// objects include the CRDs, but not their schemas.
	objects []*yaml.Node
	crds    []*crd
}

var files cache.Memo[cache.Key, contents]

// read takes what it can from a file. A part that does not parse is for whoever builds it to report.
func read(content []byte) contents {
	return files.Value(cache.NewHasher().Add(content).Key(), func() (c contents) {
		for _, part := range document.Split(bytes.TrimPrefix(content, []byte("\ufeff"))) {
			c.read(part)
		}
		return c
	})
}

// Headers gives a file's objects without the schemas of its CRDs. Callers must not change them.
func Headers(content []byte) []*yaml.Node { return read(content).objects }

func (c *contents) read(part []byte) {
	var bodies [][]byte
	head := part
	if IsCRD(part) && !bytes.Contains(part, []byte(": *")) {
		head = CutBlocks(part, func(body []byte) string {
			bodies = append(bodies, body)
			return strconv.Itoa(len(bodies) - 1)
		}, BodyKey)
	}
	nodes, _ := yamltext.Documents("", head)
	for ; len(nodes) > 0; nodes = nodes[1:] {
		node := nodes[0]
		if items := yamltext.Items(node, "items"); items != nil && strings.HasSuffix(yamltext.Text(node, "kind"), "List") {
			nodes = append(nodes, items...)
			continue
		}
		c.objects = append(c.objects, node)
		if d := parseCRD(node, bodies); d != nil {
			d.object = sync.OnceValue(func() *model.Object {
				objects, _ := model.Parse("", part)
				name := yamltext.Text(node, "metadata", "name")
				if i := slices.IndexFunc(objects, func(o *model.Object) bool { return o.Name == name }); i >= 0 {
					return objects[i]
				}
				return nil
			})
			c.crds = append(c.crds, d)
		}
	}
}

// parseCRD returns nil for anything else, a patch to a CRD included.
func parseCRD(node *yaml.Node, bodies [][]byte) *crd {
	spec := yamltext.Get(node, "spec")
	d := &crd{
		group: yamltext.Text(spec, "group"), kind: yamltext.Text(spec, "names", "kind"),
		clusterScoped: yamltext.Text(spec, "scope") == "Cluster", versions: map[string]crdVersion{},
	}
	if yamltext.Text(node, "kind") != "CustomResourceDefinition" || d.kind == "" || d.group == "" {
		return nil
	}
	add := func(name string, version *yaml.Node) {
		// Before apiextensions.k8s.io/v1, versions could share these.
		schema := cmp.Or(yamltext.Get(version, "schema", "openAPIV3Schema"), yamltext.Get(spec, "validation", "openAPIV3Schema"))
		scale := cmp.Or(yamltext.Get(version, "subresources", "scale"), yamltext.Get(spec, "subresources", "scale"))
		parsed := sync.OnceValue(func() *yaml.Node { return restore(schema, bodies) })
		d.versions[name] = crdVersion{yamltext.Text(scale, "specReplicasPath"), parsed}
	}
	if name := yamltext.Text(spec, "version"); name != "" {
		add(name, nil)
	}
	for _, version := range yamltext.Items(spec, "versions") {
		add(yamltext.Text(version, "name"), version)
	}
	return d
}

// restore parses the body that a stub stands for.
func restore(schema *yaml.Node, bodies [][]byte) *yaml.Node {
	i, err := strconv.Atoi(yamltext.Text(schema))
	if err != nil || i < 0 || i >= len(bodies) {
		return schema
	}
	documents, _ := yamltext.Documents("", bodies[i])
	if len(documents) == 0 {
		return nil
	}
	return yamltext.Get(documents[0], "openAPIV3Schema")
}

// APIs lists what the CRDs in a file serve, as Helm names it: "group/version" and "group/version/Kind".
func APIs(content []byte) (apis []string) {
	for _, node := range read(content).objects {
		for _, version := range yamltext.Items(node, "spec", "versions") {
			if yamltext.Text(node, "kind") == "CustomResourceDefinition" && yamltext.Text(version, "served") != "false" {
				api := yamltext.Text(node, "spec", "group") + "/" + yamltext.Text(version, "name")
				apis = append(apis, api, api+"/"+yamltext.Text(node, "spec", "names", "kind"))
			}
		}
	}
	return apis
}
