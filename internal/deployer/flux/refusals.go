package flux

import (
	"bytes"
	"context"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/deployer"
	"github.com/sebumi/sebumi/internal/model"
	graph "github.com/sebumi/sebumi/internal/model/reference"
	"github.com/sebumi/sebumi/internal/render"
)

// References lists what Kustomizations and HelmReleases wait for, and read.
func (Deployer) References() []graph.Row {
	const kustomization, release = "Kustomization." + kustomizeGroup, "HelmRelease." + helmGroup
	const sources = "GitRepository OCIRepository HelmRepository HelmChart Bucket"
	return []graph.Row{
		{From: kustomization, Field: "spec.dependsOn.name", To: "Kustomization", Internal: true, Refine: unlessBootstrapped},
		{From: release, Field: "spec.dependsOn.name", To: "HelmRelease", Internal: true},
		{From: kustomization + " HelmChart." + sourceGroup, Field: "spec.sourceRef.name", To: sources, Internal: true,
			Refine: unlessBootstrapped},
		{From: release, Field: "spec.chart.spec.sourceRef.name", To: sources, Internal: true, Refine: unlessBootstrapped},
		{From: release, Field: "spec.chartRef.name", To: sources, Internal: true},
		{From: release, Field: "spec.valuesFrom.name", To: "ConfigMap Secret", Key: "valuesKey", Refine: withDefaultKey},
		{From: kustomization, Field: "spec.postBuild.substituteFrom.name", To: "ConfigMap Secret"},
		{From: kustomization, Field: "spec.healthChecks.name", To: "HelmRelease Kustomization", Internal: true, Refine: ifChecked},
		{From: "ImagePolicy.image.toolkit.fluxcd.io", Field: "spec.imageRepositoryRef.name", To: "ImageRepository"},
		{From: "Alert.notification.toolkit.fluxcd.io", Field: "spec.providerRef.name", To: "Provider"},
	}
}

// unlessBootstrapped drops a reference to what bootstrapping makes.
func unlessBootstrapped(ref graph.Reference, _ any) []graph.Reference {
	if ref.To.Name == bootstrapName {
		return nil
	}
	return []graph.Reference{ref}
}

// ifChecked drops the health checks that Flux passes over, since it waits for all of the app's objects.
func ifChecked(ref graph.Reference, _ any) []graph.Reference {
	if model.As[bool](ref.From.Content(), "spec", "wait") {
		return nil
	}
	return unlessBootstrapped(ref, nil)
}

func withDefaultKey(ref graph.Reference, holder any) []graph.Reference {
	if model.At(holder, "valuesKey") == nil {
		ref.Parts = []graph.Part{{Kind: graph.Key, Name: "values.yaml"}}
	}
	return []graph.Reference{ref}
}

// Refusals finds cycles, objects that nothing decrypts or that have no namespace, and charts that Flux will not package again.
func (d Deployer) Refusals(_ context.Context, app deployer.Judged) []deployer.Refusal {
	if app.Declaration == nil || d.Declares(app.Declaration) == "" {
		return nil
	}
	refusals := slices.Concat(dependencyCycle(app), undecrypted(app), staleChart(app))
	if !app.Policy.Helm {
		refusals = append(refusals, app.WithoutNamespace("spec.targetNamespace")...)
	}
	return refusals
}

func dependencyCycle(app deployer.Judged) []deployer.Refusal {
	seen := map[string]bool{}
	var wayBack func(from *model.App) []string
	wayBack = func(from *model.App) []string {
		for _, name := range from.DependsOn {
			if name == app.Name {
				return []string{app.Declaration.String()}
			}
			if next := app.Model.App(name); next != nil && next.Declaration != nil && !seen[name] {
				seen[name] = true
				if rest := wayBack(next); rest != nil {
					return append([]string{next.Declaration.String()}, rest...)
				}
			}
		}
		return nil
	}
	way := wayBack(app.App)
	if way == nil {
		return nil
	}
	return []deployer.Refusal{{
		Object: app.Declaration.ID, Field: "spec.dependsOn", Fix: "remove one of these dependencies",
		Message: "it waits for " + strings.Join(way, ", which waits for ") + ", so Flux reconciles none of them",
	}}
}

func undecrypted(app deployer.Judged) (refusals []deployer.Refusal) {
	for _, id := range app.Encrypted {
		// An operator may decrypt a custom resource by itself.
		if model.At(app.Declaration.Content(), "spec", "decryption") == nil && model.IsBuiltIn(id.Group) {
			refusals = append(refusals, deployer.Refusal{
				Object: id, Field: "sops", Fix: "give " + app.Declaration.String() + " a spec.decryption with `provider: sops`",
				Message: "it is encrypted with SOPS, and its Kustomization has no spec.decryption, so Flux applies nothing of that",
			})
		}
	}
	return refusals
}

// staleChart finds a chart in git that changes under the same version. Unless its strategy is Revision, the source controller
// keeps the package that it has until the version or the release's spec.chart changes.
func staleChart(app deployer.Judged) []deployer.Refusal {
	spec := model.At(app.Declaration.Content(), "spec", "chart", "spec")
	if app.Before == nil || len(app.Releases) != 1 || len(app.Before.Releases) != 1 || len(app.Gaps) > 0 ||
		model.At(spec, "sourceRef", "kind") != "GitRepository" || model.At(spec, "reconcileStrategy") == "Revision" ||
		!reflect.DeepEqual(spec, model.At(app.Before.Declaration.Content(), "spec", "chart", "spec")) {
		return nil
	}
	before, after := app.Before.Releases[0].Chart, app.Releases[0].Chart
	identity := func(chart map[string][]byte) [2]any {
		metadata, _ := render.Values("Chart.yaml", chart["Chart.yaml"]) // It has been rendered.
		return [2]any{metadata["name"], metadata["version"]}
	}
	sameOutput := slices.EqualFunc(app.Before.Objects, app.Objects, func(a, b *model.Object) bool {
		return bytes.Equal(a.YAML(), b.YAML())
	})
	sameValues := reflect.DeepEqual(app.Before.Releases[0].Values, app.Releases[0].Values)
	if !reflect.DeepEqual(identity(before), identity(after)) || sameOutput && sameValues ||
		maps.EqualFunc(withoutDocuments(before), withoutDocuments(after), bytes.Equal) {
		return nil
	}
	message := "its chart changes and keeps its version, so Flux goes on with the old chart"
	if !sameValues {
		message += ", and gives that the new values"
	}
	return []deployer.Refusal{{
		Object: app.Declaration.ID, Field: "spec.chart.spec", Message: message,
		Fix: "raise the version in Chart.yaml, or set `reconcileStrategy: Revision` under spec.chart.spec",
	}}
}

// withoutDocuments leaves out the files of a chart that are only for people to read.
func withoutDocuments(chart map[string][]byte) map[string][]byte {
	chart = maps.Clone(chart)
	maps.DeleteFunc(chart, func(name string, _ []byte) bool { return path.Ext(name) == ".md" || path.Base(name) == "NOTES.txt" })
	return chart
}
