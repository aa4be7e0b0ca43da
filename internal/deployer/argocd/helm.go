package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/render/helm"
	"github.com/sebumi/sebumi/internal/tree"
)

type helmOptions struct {
	ReleaseName             string         `json:"releaseName"`
	Namespace               string         `json:"namespace"`
	ValueFiles              []string       `json:"valueFiles"`
	IgnoreMissingValueFiles bool           `json:"ignoreMissingValueFiles"`
	Values                  string         `json:"values"`
	ValuesObject            map[string]any `json:"valuesObject"`
	Parameters              []struct {
		Name        string `json:"name"`
		Value       string `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`
	SkipCRDs             bool     `json:"skipCrds"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation"`
	KubeVersion          string   `json:"kubeVersion"`
	APIVersions          []string `json:"apiVersions"`
}

func artifactRef(revision string) fetch.ArtifactRef {
	switch {
	case strings.HasPrefix(revision, "sha256:"):
		return fetch.ArtifactRef{Digest: revision}
	case isRange(revision):
		return fetch.ArtifactRef{SemVer: revision}
	}
	return fetch.ArtifactRef{Tag: revision}
}

// chartMayDeclare reports whether a source is a chart whose values show that it may declare apps.
// It looks only at values in this repository.
func (a *application) chartMayDeclare(s *source) bool {
	options, t := cmp.Or(s.Helm, &helmOptions{}), a.planner.Tree
	if s.tool(t) != helmTool {
		return false
	}
	var files []string
	for _, name := range append([]string{"values.yaml"}, options.ValueFiles...) {
		if f := a.valueFile(s, name); f.holder != nil && f.holder.local {
			files = append(files, f.matches(t)...)
		}
	}
	inline, _ := render.Values("", []byte(options.Values)) // Rendering reports broken values.
	return a.planner.MayDeclare(inline, files...) || a.planner.MayDeclare(options.ValuesObject)
}

func (a *application) template(ctx context.Context, s *source, t *tree.Tree) model.Output {
	options := cmp.Or(s.Helm, &helmOptions{})
	release := &model.Release{
		Name:      shortName(cmp.Or(options.ReleaseName, a.Declaration.Name)),
		Namespace: cmp.Or(options.Namespace, a.Namespace, "default"),
	}
	var err error
	if release.Chart, err = a.chart(ctx, s, t); err != nil {
		// Values that are broken or missing are a fault with any chart.
		own := *options
		own.FileParameters, own.ValueFiles = nil, slices.DeleteFunc(slices.Clone(own.ValueFiles), func(name string) bool {
			holder := a.valueFile(s, name).holder
			return holder == nil || !holder.local
		})
		_, broken := a.values(ctx, s, t, &own)
		return model.Output{Err: cmp.Or(broken, err)}
	}
	if s.Chart != "" {
		t = tree.Memory(release.Chart)
	}
	if release.Values, err = a.values(ctx, s, t, options); err != nil {
		return model.Output{Err: err}
	}
	// Argo CD renders a chart's tests, but never applies them.
	objects, err := a.planner.Template(ctx, a.Target, release, helm.Options{
		KubeVersion: options.KubeVersion, APIVersions: options.APIVersions,
		SkipCRDs: options.SkipCRDs, SkipTests: true,
		SkipSchemaValidation: options.SkipSchemaValidation,
	})
	return model.Output{Objects: objects, Err: err, Releases: []*model.Release{release}}
}

func (a *application) chart(ctx context.Context, s *source, t *tree.Tree) (map[string][]byte, error) {
	if s.Chart == "" {
		dir := render.Clean(s.Path)
		// A chart from an oci:// source unpacks to one directory.
		if entries, _ := t.ReadDir(dir); len(entries) == 1 && strings.HasPrefix(s.RepoURL, "oci://") {
			dir = path.Join(dir, entries[0])
		}
		return helm.Load(ctx, a.planner.Fetch, t, dir)
	}
	repository := s.RepoURL
	if !strings.Contains(repository, "://") {
		repository = "oci://" + repository
	}
	archive, err := a.planner.Fetch.Chart(ctx, repository, s.Chart, s.TargetRevision)
	if err != nil {
		return nil, err
	}
	return helm.Unpack(archive)
}

// values follows Argo CD's precedence: parameters, then valuesObject or else values, then valueFiles.
func (a *application) values(ctx context.Context, s *source, own *tree.Tree, options *helmOptions) (map[string]any, error) {
	values, err := a.valuesOfFiles(ctx, s, own, options)
	if err != nil {
		return nil, err
	}
	inline := model.FromContent(options.ValuesObject).Unstructured().Object // A copy, since parameters are set in place.
	if options.ValuesObject == nil {
		if inline, err = render.Values("helm.values", []byte(options.Values)); err != nil {
			return nil, errors.New(err.Error()) // Its place is in no file.
		}
	}
	values = loader.MergeMaps(values, inline)
	for _, parameter := range options.Parameters {
		parse, value := strvals.ParseInto, a.expand(s, parameter.Value)
		if parameter.ForceString {
			parse = strvals.ParseIntoString
		}
		if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
			value = strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
		}
		if err := parse(parameter.Name+"="+value, values); err != nil {
			return nil, fmt.Errorf("helm.parameters: %s: %w", parameter.Name, err)
		}
	}
	for _, parameter := range options.FileParameters {
		text, err := a.readValueFile(ctx, s, own, a.valueFile(s, parameter.Path))
		if err == nil {
			err = strvals.ParseIntoFile(parameter.Name+"=file", values, func([]rune) (any, error) { return string(text), nil })
		}
		if err != nil {
			return nil, fmt.Errorf("helm.fileParameters: %s: %w", parameter.Name, err)
		}
	}
	return values, nil
}
