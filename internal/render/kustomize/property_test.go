package kustomize

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/tree"
)

func init() { _ = flag.Set("rapid.seed", "1") }

type object = map[string]any

// keyed draws a list whose items differ in one field. That of a patch may hold directives.
func keyed[K comparable](t *rapid.T, isPatch bool, field string, keys []K, fill func() object) []object {
	var list []object
	for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom(keys), 1, len(keys), rapid.ID).Draw(t, field) {
		item := fill()
		if isPatch && rapid.IntRange(0, 5).Draw(t, "delete") == 5 {
			item = object{"$patch": "delete"}
		}
		item[field] = key
		list = append(list, item)
	}
	return list
}

// some keeps a random part of the fields. A base keeps all, so that a directive always has a list to work on.
func some(t *rapid.T, isPatch bool, fields object) object {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if isPatch && rapid.Bool().Draw(t, "omit "+name) {
			delete(fields, name)
		}
	}
	return fields
}

func podTemplate(t *rapid.T, isPatch bool) object {
	names := []string{"a", "b", "c"}
	word := func() string { return rapid.SampledFrom([]string{"settings", "other", "third"}).Draw(t, "word") }
	container := func() object {
		return some(t, isPatch, object{
			"image": word(), "args": []string{word(), word()},
			"envFrom": []object{{"configMapRef": object{"name": word()}}},
			"env": keyed(t, false, "name", names,
				func() object { return object{"valueFrom": object{"secretKeyRef": object{"name": word(), "key": "a"}}} }),
			"ports": keyed(t, false, "containerPort", []int{53, 80}, func() object {
				return object{"protocol": rapid.SampledFrom([]string{"TCP", "UDP"}).Draw(t, "protocol"), "name": word()}
			}),
			"volumeMounts": keyed(t, false, "mountPath", []string{"/a", "/b"}, func() object { return object{"name": word()} }),
		})
	}
	return object{"metadata": object{"labels": object{"app": word()}}, "spec": some(t, isPatch, object{
		"containers":       keyed(t, isPatch, "name", names, container),
		"initContainers":   keyed(t, isPatch, "name", names, container),
		"volumes":          keyed(t, isPatch, "name", names, func() object { return object{"configMap": object{"name": word()}} }),
		"imagePullSecrets": keyed(t, isPatch, "name", []string{"settings", "other"}, func() object { return object{} }),
		"hostAliases": keyed(t, isPatch, "ip", []string{"192.0.2.1", "192.0.2.2"},
			func() object { return object{"hostnames": []string{word()}} }),
		"tolerations": keyed(t, false, "key", names, func() object { return object{} }),
	})}
}

func TestCustomResourceGetsWhatADeploymentGets(t *testing.T) {
	b := newBuilder(t, "")
	rapid.Check(t, func(r *rapid.T) {
		base := object{"replicas": 1, "selector": object{"matchLabels": object{"app": "web"}}, "template": podTemplate(r, false)}
		patch := object{"template": podTemplate(r, true)}
		steps := func(label string) string {
			return strings.Join(rapid.SliceOfDistinct(rapid.SampledFrom([]string{
				"namePrefix: " + label + "-", "namespace: " + label, "commonAnnotations: {" + label + ": a}",
				"replicas: [{name: web, count: 4}]",
				"labels: [{pairs: {" + label + ": a}, includeSelectors: true}, {pairs: {team: " + label + "}, " +
					"includeTemplates: true}]",
			}), rapid.ID).Draw(r, label), "\n")
		}
		below, above := steps("base"), steps("overlay")
		spec := func(apiVersion, kind string, render func(model.Build) model.Output) any {
			text := func(spec object) string {
				content, _ := json.Marshal(object{
					"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": "web"}, "spec": spec,
				})
				return string(content)
			}
			out := render(model.Build{Dir: "app", Tree: tree.Memory(files{
				"base/web.yaml":           text(base),
				"base/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator: [{name: settings}]\n" + below,
				"app/patch.yaml":          text(patch), "app/kustomization.yaml": "resources: [../base]\npatches: [{path: " +
					"patch.yaml}]\nsecretGenerator: [{name: other}]\n" + above,
			})})
			if out.Err != nil {
				r.Fatal(out.Err)
			}
			return out.Objects[slices.IndexFunc(out.Objects, func(o *model.Object) bool { return o.Kind == kind })].Content()["spec"]
		}
		want := spec("apps/v1", "Deployment", func(build model.Build) model.Output { return b.Stock(t.Context(), build) })
		got := spec("example.com/v1", "Rollout", func(build model.Build) model.Output {
			return b.Aware(t.Context(), build, schema.NewCatalog(build.Tree, nil))
		})
		if !reflect.DeepEqual(got, want) {
			r.Fatalf("got  %v\nwant %v", got, want)
		}
	})
}

// TestCacheAndInputsFollowEdits also holds Inputs to its word: an edit outside Reads changes nothing.
func TestCacheAndInputsFollowEdits(t *testing.T) {
	start, withCache, uncached := open(t, writeEverything(t)), newBuilder(t, t.TempDir()), newBuilder(t, "")
	names := append(slices.Sorted(maps.Keys(everything)), "base/kustomization.yaml", "app/kustomization.yaml", "new.yaml")
	result := func(b *Builder, repository *tree.Tree) string {
		out := b.Stock(t.Context(), model.Build{Tree: repository, Dir: "app"})
		return fmt.Sprintf("%v\n%s", out.Err, model.Join(out.Objects))
	}
	rapid.Check(t, func(r *rapid.T) {
		repository := start
		for range 2 {
			name := rapid.SampledFrom(names).Draw(r, "file")
			old, _ := repository.ReadFile(name)
			edited, err := repository.With(rapid.SampledFrom([]tree.Edit{
				{File: name, Delete: true},
				repository.Put(name, strings.Replace(string(old), ": b", ": changed", 1)),
				repository.Put(name, string(old)+"\n# note\n"),
				repository.Put(name, configMap("other")),
			}).Draw(r, "edit"))
			if err != nil {
				r.Fatal(err)
			}
			want := result(uncached, edited)
			cached := New(withCache.options)
			if got := result(cached, edited); got != want {
				r.Fatalf("the cache gives\n%s\nand not\n%s", got, want)
			}
			// A build that fails on both sides may do so in other words, as when a directory loses its last file.
			before := result(uncached, repository)
			renders := strings.HasPrefix(want, "<nil>") || strings.HasPrefix(before, "<nil>")
			if !covers(Scan(repository).Inputs("app").Reads, name) && want != before && renders {
				r.Fatalf("%s changes the build, and is not among its inputs", name)
			}
			repository = edited
		}
	})
	// With no workers, only the cache can answer.
	want := result(New(withCache.options), start)
	withCache.options.Pool.Close()
	if got := result(New(withCache.options), start); got != want {
		t.Errorf("got\n%s", got)
	}
}
