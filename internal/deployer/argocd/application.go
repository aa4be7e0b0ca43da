package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fault/reason"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/render/helm"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

type source struct {
	RepoURL        string            `json:"repoURL"`
	TargetRevision string            `json:"targetRevision"`
	Path           string            `json:"path"`
	Chart          string            `json:"chart"`
	Ref            string            `json:"ref"`
	Directory      *directoryOptions `json:"directory"`
	Kustomize      *kustomizeOptions `json:"kustomize"`
	Helm           *helmOptions      `json:"helm"`
	Plugin         map[string]any    `json:"plugin"`

	// local is set when it is the tree under review.
	local bool
	// unrestricted is set when kustomize's load restrictor is off.
	unrestricted bool
	// fillsSecrets is set when argocd-vault-plugin runs on kustomize's output.
	fillsSecrets bool
	open         func(context.Context) (*tree.Tree, error)
	// reads are the files of this repository that it uses.
	reads []string
}

type application struct {
	*render.Target
	planner *planner
	sources sources
}

func decodeSources(declaration *model.Object) (sources, error) {
	var object struct {
		Spec struct {
			Source         *source `json:"source"`
			Sources        sources `json:"sources"`
			SourceHydrator struct {
				DrySource *source `json:"drySource"`
			} `json:"sourceHydrator"`
		} `json:"spec"`
	}
	if err := declaration.Decode(&object); err != nil {
		return nil, fmt.Errorf("%s is invalid: %w", declaration, err)
	}
	all := object.Spec.Sources
	if len(all) == 0 {
		all = sources{cmp.Or(object.Spec.Source, object.Spec.SourceHydrator.DrySource)}
	}
	if slices.Contains(all, nil) {
		return nil, fmt.Errorf("%s has no source", declaration)
	}
	return all, nil
}

func (p *planner) application(ctx context.Context, declaration *model.Object) *render.Target {
	a := &application{Target: render.NewTarget(model.ArgoCD, declaration), planner: p}
	a.Policy = policy(declaration)
	a.Namespace = declaration.Text("spec", "destination", "namespace")
	a.Cluster = p.destination(declaration.Text("spec", "destination", "name"), declaration.Text("spec", "destination", "server"))
	var err error
	if a.sources, err = decodeSources(declaration); err != nil {
		return a.Fail(err)
	}
	for _, s := range a.sources {
		s.unrestricted = p.unrestricted
		if a.replacePlugin(s); s.Chart == "" {
			s.open, s.local = p.repository(ctx, s.RepoURL, s.TargetRevision, a.wanted(s))
		}
		if !s.local || isRange(s.TargetRevision) || blank.MatchString(s.TargetRevision) {
			continue
		}
		if revision, unknown := p.Unknown(ctx, s.RepoURL, s.TargetRevision); unknown &&
			!slices.Contains(a.UnknownRevisions, revision) {
			a.UnknownRevisions = append(a.UnknownRevisions, revision)
			a.Note("the checkout has no revision %s, so the files under review stand in for it", revision.Name)
		}
	}
	for _, s := range a.sources {
		before := len(a.Reads)
		if err := a.read(s); err != nil {
			return a.Fail(err)
		}
		s.reads = slices.Clone(a.Reads[before:])
	}
	for _, s := range a.sources {
		a.Follow = a.Follow || a.chartMayDeclare(s)
	}
	return a.RenderWith(a.render)
}

// wanted names a directory that the app takes from a source, which helps to tell whether it is this repository.
func (a *application) wanted(s *source) string {
	for _, other := range a.sources {
		for _, file := range cmp.Or(other.Helm, &helmOptions{}).ValueFiles {
			if name, ok := strings.CutPrefix(file, "$"+s.Ref+"/"); ok && s.Path == "" {
				return path.Dir(name)
			}
		}
	}
	return s.Path
}

func (p *planner) repository(
	ctx context.Context, address, revision, dir string,
) (open func(context.Context) (*tree.Tree, error), local bool) {
	// An address that only a cluster knows is taken for this repository, whose paths have filled in the other blanks.
	if p.IsSelf(address, dir) || blank.MatchString(address) {
		t := cmp.Or(p.Pinned(ctx, revision), p.Tree)
		return func(context.Context) (*tree.Tree, error) { return t, nil }, t == p.Tree
	}
	return func(ctx context.Context) (*tree.Tree, error) {
		if strings.HasPrefix(address, "oci://") {
			return p.Fetch.Artifact(ctx, address, artifactRef(revision))
		}
		revision := revision
		if isRange(revision) {
			var err error
			if revision, err = p.Fetch.NewestGitTag(ctx, address, revision); err != nil {
				return nil, err
			}
		}
		return p.Fetch.Repo(ctx, address, revision)
	}, false
}

func isRange(revision string) bool {
	_, err := semver.NewConstraint(revision)
	return err == nil && (strings.ContainsAny(revision, "*^~<>=") || strings.HasSuffix(revision, ".x"))
}

type tool int

const (
	nothing tool = iota
	directoryTool
	kustomizeTool
	helmTool
	pluginTool
)

// tool picks as Argo CD does: by the options given, else by the files there.
func (s *source) tool(t *tree.Tree) tool {
	switch {
	case s.Ref != "" && s.Path == "" && s.Chart == "":
		return nothing
	case s.Plugin != nil:
		return pluginTool
	case s.Chart != "" || s.Helm != nil:
		return helmTool
	case s.Kustomize != nil:
		return kustomizeTool
	case s.Directory.isSet():
		return directoryTool
	}
	// Of a kustomization and a Chart.yaml, Argo CD takes the one whose name sorts last.
	if _, found := kustomize.File(t, render.Clean(s.Path)); found {
		return kustomizeTool
	}
	if t.IsFile(path.Join(render.Clean(s.Path), "Chart.yaml")) {
		return helmTool
	}
	return directoryTool
}

func (a *application) overrideFiles(s *source) []string {
	dir := render.Clean(s.Path)
	return []string{path.Join(dir, ".argocd-source.yaml"), path.Join(dir, ".argocd-source-"+a.Declaration.Name+".yaml")}
}

// overridden applies the .argocd-source files beside the manifests, which Argo CD Image Updater writes.
func (a *application) overridden(s *source, t *tree.Tree) (*source, error) {
	options := model.FromContent(map[string]any{"kustomize": s.Kustomize, "helm": s.Helm})
	merged := *s
	for _, name := range a.overrideFiles(s) {
		text, err := t.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var have, more map[string]any
		if err == nil {
			more, err = render.Values(name, text)
		}
		if err == nil {
			err = options.Decode(&have)
		}
		if err != nil {
			return nil, err
		}
		options = model.FromContent(loader.MergeMaps(have, more))
		var parsed source
		if err := options.Decode(&parsed); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		merged.Kustomize, merged.Helm = parsed.Kustomize, parsed.Helm
	}
	return &merged, nil
}

// read records the files of this repository that a source uses.
func (a *application) read(s *source) error {
	t, dir := a.planner.Tree, render.Clean(s.Path)
	if !s.local {
		// What another repository's manifests declare cannot be foreseen.
		a.Follow = a.Follow || s.Chart == "" && s.Path != ""
		a.readValueFiles(s)
		return nil
	}
	if s.tool(t) == nothing {
		return nil
	}
	a.Path = cmp.Or(a.Path, dir)
	a.Reads = append(a.Reads, append(a.overrideFiles(s), path.Join(dir, "Chart.yaml"))...)
	s, err := a.overridden(s, t)
	if err != nil {
		return err
	}
	switch s.tool(t) {
	case kustomizeTool:
		a.AddInput(fmt.Append(nil, s.unrestricted, s.fillsSecrets))
		a.Reads = append(a.Reads, a.planner.Index.Inputs(dir).Reads...)
		for _, component := range cmp.Or(s.Kustomize, &kustomizeOptions{}).Components {
			a.Reads = append(a.Reads, a.planner.Index.Inputs(path.Join(dir, component)).Reads...)
		}
	case helmTool:
		a.Reads = append(a.Reads, helm.Reads(t, dir)...)
		a.readValueFiles(s)
	case directoryTool:
		a.readDirectory(s, t, dir)
		fallthrough
	default:
		a.ReadsDir(t, dir)
	}
	return nil
}

func (a *application) render(ctx context.Context, build render.Builder) model.Output {
	var all model.Output
	position := map[model.ID]int{}
	for _, s := range a.sources {
		output := a.renderSource(ctx, s, build)
		if output.Skipped != "" || errors.Is(output.Err, fault.ErrUnavailable) {
			all.Gaps = append(all.Gaps, a.gap(s, output))
			continue
		}
		if output.Err != nil {
			return output
		}
		all.Gaps = append(all.Gaps, output.Gaps...)
		// Of two objects with one identity, the later is applied.
		for _, o := range output.Objects {
			if i, seen := position[o.ID]; seen && o.Name != "" {
				if len(a.sources) == 1 && len(output.Releases) == 0 && !reflect.DeepEqual(all.Objects[i].Content(), o.Content()) {
					all.Repeated = append(all.Repeated, o.ID)
				}
				all.Objects[i] = o
				continue
			}
			position[o.ID], all.Objects = len(all.Objects), append(all.Objects, o)
		}
		all.Unresolved = append(all.Unresolved, output.Unresolved...)
		all.Builds, all.Releases = append(all.Builds, output.Builds...), append(all.Releases, output.Releases...)
	}
	if len(all.Objects) == 0 {
		return all.Whole()
	}
	return all
}

// gap stands for a source that cannot be rendered, so that the others are still judged.
func (a *application) gap(s *source, output model.Output) model.Gap {
	gap := model.Gap{Reason: report.ReasonUnsupported, What: output.Skipped, Files: s.reads, Hides: model.AnyObject}
	if output.Err != nil {
		gap.Reason, gap.What = reason.Of(output.Err, report.ReasonUnavailable), output.Err.Error()
	}
	settings, _ := json.Marshal(s) // It came from JSON.
	gap.AddInput(fmt.Append(settings, a.Namespace))
	for _, other := range a.sources {
		if other.Ref != "" {
			gap.AddInput(fmt.Append(nil, other.RepoURL, other.TargetRevision))
		}
	}
	return gap
}

func (a *application) renderSource(ctx context.Context, s *source, build render.Builder) model.Output {
	t, dir := tree.Empty(), render.Clean(s.Path)
	if kind := s.tool(t); s.Chart == "" && kind != nothing && kind != pluginTool {
		var err error
		if t, err = s.open(ctx); err == nil {
			s, err = a.overridden(s, t)
		}
		if err == nil && !t.IsDir(dir) {
			err = fmt.Errorf("source path: there is no directory %s in its repository", dir)
		}
		if err != nil {
			return model.Output{Err: err}
		}
	}
	switch s.tool(t) {
	case pluginTool:
		return model.Output{Skipped: "it uses a config management plugin, and plugins never run"}
	case helmTool:
		return a.template(ctx, s, t)
	case kustomizeTool:
		if s.local {
			t = a.planner.KustomizeTree()
		}
		edited, err := s.Kustomize.override(t, dir, func(text string) string { return a.expand(s, text) })
		if err != nil {
			return model.Output{Err: err}
		}
		output := render.BuildOverridden(ctx, build, model.Build{Tree: edited, Dir: dir, Unrestricted: s.unrestricted}, t)
		if s.fillsSecrets {
			return withPlaceholders(output)
		}
		return output
	case directoryTool:
		return a.renderDirectory(ctx, s, t, dir)
	default:
		return model.Output{}
	}
}
