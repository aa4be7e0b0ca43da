package kustomize

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/testkit/testenv"
	"github.com/sebumi/sebumi/internal/tree"
)

// canonical prints objects in one order and one style.
func canonical(t testing.TB, text []byte) string {
	t.Helper()
	objects, err := model.Parse("output", text)
	if err != nil {
		t.Fatal(err)
	}
	var documents []string
	for _, o := range objects {
		documents = append(documents, string(o.YAML()))
	}
	slices.Sort(documents)
	return strings.Join(documents, "---\n")
}

func schemaEdits(t testing.TB, b *Builder, repository *tree.Tree, dir string) []tree.Edit {
	t.Helper()
	edits, err := b.SchemaEdits(t.Context(), model.Build{Tree: repository, Dir: dir}, schema.NewCatalog(repository, nil))
	if err != nil {
		t.Fatal(err)
	}
	return edits
}

// agreed renders dir, writes its schema files, and makes sure that the real kustomize then gives the same.
func agreed(t *testing.T, b *Builder, root, dir string) []byte {
	t.Helper()
	repository := open(t, root)
	out := b.Aware(t.Context(), model.Build{Tree: repository, Dir: dir}, schema.NewCatalog(repository, nil))
	if !out.Rendered() {
		t.Fatal(out.Err, out.Skipped)
	}
	edited, err := repository.With(schemaEdits(t, b, repository, dir)...)
	if err == nil {
		_, err = tree.Write(repository, edited)
	}
	if err != nil {
		t.Fatal(err)
	}
	if again := schemaEdits(t, b, open(t, root), dir); len(again) > 0 {
		t.Errorf("a second run edits %s", again[0].File)
	}
	got := model.Join(out.Objects)
	if real := reference(t, root, dir); !bytes.Equal(real, got) {
		t.Errorf("with the schema files, kustomize gives\n%s\nand not\n%s", real, got)
	}
	return got
}

func TestFixtures(t *testing.T) {
	cases, err := os.ReadDir(testenv.Path("fixtures", "render"))
	if err != nil {
		t.Fatal(err)
	}
	b := newBuilder(t, "")
	for _, c := range cases {
		t.Run(c.Name(), func(t *testing.T) {
			t.Parallel()
			dir := testenv.Copy(t, "render/"+c.Name())
			want, err := os.ReadFile(filepath.Join(dir, "want.yaml"))
			if err != nil {
				t.Fatal(err)
			}
			root := filepath.Join(dir, "in")
			stock := b.Stock(t.Context(), model.Build{Tree: open(t, root), Dir: "."})
			right := stock.Err == nil && canonical(t, model.Join(stock.Objects)) == canonical(t, want)
			if edits := schemaEdits(t, b, open(t, root), "."); right != (len(edits) == 0) {
				t.Errorf("stock is right: %v, but there are %d edits", right, len(edits))
			}
			if got := canonical(t, agreed(t, b, root, ".")); got != canonical(t, want) {
				t.Errorf("got\n%s\nwant\n%s", got, canonical(t, want))
			}
		})
	}
}

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              parts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id]}
              tags: {type: array, x-kubernetes-list-type: set}
              zones:
                additionalProperties: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id]}
              template:
                properties:
                  spec:
                    properties:
                      volumes: {type: array, x-kubernetes-list-type: atomic}
                      claims: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id]}
  - name: v2
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              parts: {type: array, x-kubernetes-list-type: atomic}
`

func widget(version, spec string) string {
	return "apiVersion: example.com/" + version + "\nkind: Widget\nmetadata: {name: w}\nspec: " + spec + "\n"
}

func TestMergesOnlyOnEvidence(t *testing.T) {
	b := newBuilder(t, "")
	for name, c := range map[string]struct{ version, base, patch, want string }{
		"declared key": {"v1", "{parts: [{id: a}], tags: [a]}", "{parts: [{id: b}], tags: [b]}",
			"{parts: [{id: b}, {id: a}], tags: [b]}"},
		"own version":    {"v2", "{parts: [{id: a}]}", "{parts: [{id: b}]}", "{parts: [{id: b}]}"},
		"other version":  {"v3", "{parts: [{id: a}]}", "{parts: [{id: b}]}", "{parts: [{id: b}]}"},
		"in a map":       {"v1", "{zones: {'on': [{id: a}]}}", "{zones: {'on': [{id: b}]}}", "{zones: {'on': [{id: b}, {id: a}]}}"},
		"delete":         {"v1", "{parts: [{id: a}, {id: b}]}", "{parts: [{id: a, $patch: delete}]}", "{parts: [{id: b}]}"},
		"replace":        {"v1", "{parts: [{id: a}]}", "{parts: [{$patch: replace}, {id: b}]}", "{parts: [{id: b}]}"},
		"empty list":     {"v1", "{parts: [{id: a}]}", "{parts: []}", "{parts: []}"},
		"no key in item": {"v1", "{parts: [{id: a}]}", "{parts: [{size: 1}]}", "{parts: [{size: 1}]}"},
		"CRD in a pod": {
			"v1", "{template: {spec: {containers: [{name: a}], volumes: [{name: a}], claims: [{id: a}]}}}",
			"{template: {spec: {containers: [{name: b}], volumes: [{name: b}], claims: [{id: b}]}}}",
			"{template: {spec: {containers: [{name: b}, {name: a}], volumes: [{name: b}], claims: [{id: b}, {id: a}]}}}",
		},
		"bare containers": {"v3", "{containers: [{name: a}]}", "{containers: [{name: b}]}", "{containers: [{name: b}]}"},
		"policy pattern": {
			"v3", "{template: {spec: {containers: [{name: '*'}]}}}", "{template: {spec: {containers: [{name: b}]}}}",
			"{template: {spec: {containers: [{name: b}]}}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			testenv.Write(t, root, files{
				"crds/widget.yaml": widgetCRD, "app/widget.yaml": widget(c.version, c.base),
				"app/patch.yaml":         widget(c.version, c.patch),
				"app/kustomization.yaml": "resources: [widget.yaml]\npatches: [{path: patch.yaml, target: {kind: Wid.*}}]",
			})
			if got := canonical(t, agreed(t, b, root, "app")); got != canonical(t, []byte(widget(c.version, c.want))) {
				t.Errorf("got\n%s", got)
			}
		})
	}
}

func TestDirectiveNeverLeaks(t *testing.T) {
	repository := tree.Memory(files{
		"widget.yaml": widget("v1", "{parts: [{id: a}]}"), "patch.yaml": widget("v1", "{parts: [{id: a, $patch: delete}]}"),
		"kustomization.yaml": "resources: [widget.yaml]\npatches:\n- path: patch.yaml",
	})
	b, build := newBuilder(t, ""), model.Build{Tree: repository, Dir: "."}
	out := b.Aware(t.Context(), build, schema.NewCatalog(repository, nil))
	if out.Err == nil || !strings.HasPrefix(out.Err.Error(), "kustomization.yaml:3: Widget/w: `$patch` would be left in spec.parts") {
		t.Errorf("with no CRD: %v", out.Err)
	}
	fromChart := func(context.Context, string, string) []*model.Object {
		objects, _ := model.Parse("chart", []byte(widgetCRD))
		return objects
	}
	if out = b.Aware(t.Context(), build, schema.NewCatalog(repository, fromChart)); out.Err != nil ||
		bytes.Contains(model.Join(out.Objects), []byte("id: a")) {
		t.Errorf("with a chart's CRD: %v\n%s", out.Err, model.Join(out.Objects))
	}
}

func TestNoSchemaLeaksIntoTheNextBuild(t *testing.T) {
	root, b := testenv.Path("fixtures/render/two-schemas-one-process/in"), newBuilder(t, "")
	for _, dir := range []string{"api", "edge", "api", "events", "edge", ".", "api"} {
		fresh := New(b.options) // It shares the worker, and remembers no result.
		out := fresh.Stock(t.Context(), model.Build{Tree: open(t, root), Dir: dir})
		if got := model.Join(out.Objects); !bytes.Equal(got, reference(t, root, dir)) {
			t.Errorf("%s gives %v\n%s", dir, out.Err, got)
		}
	}
}

func TestOverlaysShareTheFilesOfTheirBase(t *testing.T) {
	const spec = "{selector: {matchLabels: {a: b}}, template: {spec: {containers: [{name: a, image: a, envFrom: " +
		"[{configMapRef: {name: settings}}]}, {name: b}]}}}"
	deployment := strings.NewReplacer("example.com", "apps", "Widget", "Deployment").Replace
	patch := widget("v1", "{template: {spec: {containers: [{name: a, image: b}]}}}")
	root, b := t.TempDir(), newBuilder(t, "")
	testenv.Write(t, root, files{
		"base/kustomization.yaml": "resources: [a.yaml]\ncommonLabels: {from: base}\nconfigMapGenerator: [{name: settings}]",
		"base/a.yaml":             widget("v1", spec) + "---\n" + deployment(widget("v1", spec)),
		"one/kustomization.yaml":  "resources: [../base]\npatches: [{path: patch.yaml}]",
		"one/patch.yaml":          patch + "---\n" + deployment(patch),
		"two/kustomization.yaml":  "resources: [../base]\nnamePrefix: two-",
	})
	for _, dir := range []string{"one", "two"} {
		objects, _ := model.Parse(dir, agreed(t, b, root, dir))
		if !reflect.DeepEqual(objects[1].Content()["spec"], objects[2].Content()["spec"]) {
			t.Errorf("%s gives\n%s", dir, model.Join(objects))
		}
	}
	repository, lines := open(t, root), 0
	if edits := schemaEdits(t, b, repository, "one"); len(edits) > 0 {
		t.Errorf("the second overlay made %s stale", edits[0].File)
	}
	for _, name := range repository.Files() {
		if content, _ := repository.ReadFile(name); strings.Contains(name, "sebumi-") {
			lines += bytes.Count(content, []byte("\n"))
		}
	}
	if lines == 0 || lines >= 200 {
		t.Errorf("the generated files have %d lines", lines)
	}
	t.Log(lines, "lines")
}
