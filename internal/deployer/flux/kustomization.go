package flux

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

type kustomizationSpec struct {
	overlay
	Path                    string                `json:"path"`
	SourceRef               reference             `json:"sourceRef"`
	DependsOn               []reference           `json:"dependsOn"`
	TargetNamespace         string                `json:"targetNamespace"`
	NamePrefix              string                `json:"namePrefix"`
	NameSuffix              string                `json:"nameSuffix"`
	Components              []string              `json:"components"`
	IgnoreMissingComponents bool                  `json:"ignoreMissingComponents"`
	BuildMetadata           []string              `json:"buildMetadata"`
	CommonMetadata          render.CommonMetadata `json:"commonMetadata"`
	PostBuild               *postBuild            `json:"postBuild"`
}

func (p *planner) kustomization(ctx context.Context) *render.Target {
	spec, err := decodeSpec[kustomizationSpec](p.Declaration)
	if err != nil {
		return p.Fail(err)
	}
	p.Namespace = spec.TargetNamespace
	p.dependsOn(spec.DependsOn)
	if strings.Contains(spec.Path, "${") || strings.Contains(spec.Path, model.Placeholder) {
		return p.Skip("its path, %s, holds a variable that is set outside the repository", spec.Path)
	}
	source, err := p.artifact(ctx, spec.SourceRef, spec.Path)
	if err != nil {
		return p.Fail(err)
	}
	if source.skipped != "" {
		return p.Skip("%s", source.skipped)
	}
	dir := path.Join(source.root, render.Clean(spec.Path))
	if source.local != nil && !source.moved {
		p.Path = dir
		p.readKustomization(source, dir, spec.Components)
		source = p.withoutIgnored(source)
	}
	variables := p.variables(spec.PostBuild)
	return p.RenderWith(func(ctx context.Context, build render.Builder) model.Output {
		original, err := source.open(ctx)
		if err != nil {
			return model.Output{Err: err}
		}
		t, err := spec.override(original, dir, source.ignore)
		if err != nil {
			return model.Output{Err: source.explain(err)}
		}
		output := render.BuildOverridden(ctx, build, model.Build{Tree: t, Dir: dir, Unrestricted: true, NoHelm: true}, original)
		if output.Err = source.explain(output.Err); output.Rendered() {
			spec.finish(&output, variables)
		}
		return output
	})
}

func (p *planner) readKustomization(source artifact, dir string, components []string) {
	dirs := []string{dir}
	for _, component := range components {
		dirs = append(dirs, path.Join(dir, component))
	}
	if _, exists := kustomize.File(source.local, dir); !exists {
		p.ReadsDir(p.tools.Tree, dir)
		for _, resource := range resources(source.local, dir, source.ignore) {
			if source.local.IsDir(resource) {
				dirs = append(dirs, resource)
			} else {
				p.Reads = append(p.Reads, resource)
			}
		}
	}
	for _, dir := range dirs {
		p.Reads = append(p.Reads, p.tools.Index.Inputs(dir).Reads...)
	}
}

func (spec kustomizationSpec) override(t *tree.Tree, dir string, ignore *string) (*tree.Tree, error) {
	if !t.IsDir(dir) {
		return nil, fmt.Errorf("spec.path: there is no directory %s in its source", dir)
	}
	_, exists := kustomize.File(t, dir)
	return render.Override(t, dir, func(k *types.Kustomization) {
		if !exists {
			for _, resource := range resources(t, dir, ignore) {
				k.Resources = append(k.Resources, "./"+strings.TrimPrefix(resource, dir+"/"))
			}
		}
		k.Namespace = cmp.Or(spec.TargetNamespace, k.Namespace)
		k.NamePrefix, k.NameSuffix = cmp.Or(spec.NamePrefix, k.NamePrefix), cmp.Or(spec.NameSuffix, k.NameSuffix)
		if len(spec.BuildMetadata) > 0 {
			k.BuildMetadata = spec.BuildMetadata
		}
		k.Components = append(k.Components, render.Components(t, dir, spec.Components, spec.IgnoreMissingComponents)...)
		spec.addTo(k)
	})
}

// finish does what the controller does between the build and the apply.
func (spec kustomizationSpec) finish(output *model.Output, variables *variables) {
	objects, noted := make([]*model.Object, len(output.Objects)), map[string]bool{}
	output.Unresolved = slices.Clone(output.Unresolved)
	for i, o := range output.Objects {
		o, encrypted := withoutSOPS(o)
		if encrypted {
			output.Encrypted = append(output.Encrypted, o.ID)
			output.Unresolved = append(output.Unresolved, o.String()+" is encrypted with SOPS: its values are placeholders")
		}
		substituted, err := variables.substitute(o, output, noted)
		if err != nil {
			output.Objects, output.Err = nil, fmt.Errorf("substitute variables in %s: %w", o, err)
			return
		}
		objects[i] = spec.CommonMetadata.AddTo(withoutInvalidLabels(substituted, output))
	}
	output.Objects, output.Gaps = objects, slices.Clone(output.Gaps)
	for i := range output.Gaps {
		if len(output.Gaps[i].Hides) > 0 {
			output.Gaps[i].AddInput(fmt.Append(nil, variables, spec.CommonMetadata))
		}
	}
}

var unquotedLabel = regexp.MustCompile(`\n  labels:\n(    .*\n)*?    \S+: (true|false|-?\d[\d.]*)\n`)

// withoutInvalidLabels does what the controller does unawares. When it adds its own labels, it takes a map with a value that
// is no string for an empty one.
func withoutInvalidLabels(o *model.Object, output *model.Output) *model.Object {
	if o.IsCRD() || !unquotedLabel.Match(o.YAML()) {
		return o
	}
	if _, _, err := unstructured.NestedNullCoercingStringMap(o.Content(), "metadata", "labels"); err == nil {
		return o
	}
	u := o.Unstructured()
	u.SetLabels(nil)
	output.Unresolved = append(output.Unresolved, o.String()+" has a label that is not a string, so Flux drops all its labels")
	return model.FromContent(u.Object)
}

// resources lists what the controller puts in the kustomization that it generates: every YAML file that the source
// does not ignore, but a directory with a kustomization of its own as a whole.
func resources(t *tree.Tree, dir string, ignore *string) []string {
	isIgnored := ignoredAmong(t, t.Under(dir), ignore)
	var found []string
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := t.ReadDir(dir)
		for _, entry := range entries {
			name := path.Join(dir, entry)
			if file, whole := kustomize.File(t, name); whole && !isIgnored(file) {
				found = append(found, name)
			} else if t.IsDir(name) && !t.IsLink(name) {
				walk(name)
			} else if yamltext.IsYAML(name) && !isIgnored(name) {
				found = append(found, name)
			}
		}
	}
	walk(dir)
	return found
}
