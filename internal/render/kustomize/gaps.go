package kustomize

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/sebumi/sebumi/internal/fault/reason"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/pipelines/report"
)

// A build goes on without a remote, a chart, a generator or an encrypted file that it cannot have. kustomize would
// then fail on the patches that aim at what is missing, so those are taken out, and count as inputs of the gap.

// gap is something that one level lacks.
type gap struct {
	model.Gap
	level *level
	// readsDir is set for a program, which may read any file beside the kustomization.
	readsDir bool
}

// noMatch is what kustomize says of a step whose object is missing, perhaps only because it is in a gap.
var noMatch = regexp.MustCompile(`no matches for|no resource matches|nothing selected|cannot merge or replace|` +
	`does not match a config|cannot be mapped to a field|unable to find field|is missing for replacement`)

// unreachable records that an upstream did not give a level the objects that source stands for.
func (g *bundler) unreachable(l *level, source string, err error) {
	why := reason.Of(err, report.ReasonUnavailable)
	missing := gap{Gap: model.Gap{Reason: why, What: err.Error(), Hides: model.AnyObject}, level: l}
	missing.AddInput([]byte(source))
	g.gaps = append(g.gaps, missing)
}

// closeGaps edits the levels so that they build without what the gaps hide, and completes the gaps' inputs.
func (g *bundler) closeGaps() error {
	hiding := map[*level]bool{}
	for i, gap := range g.gaps {
		hiding[gap.level] = hiding[gap.level] || len(gap.Hides) > 0
		if gap.readsDir {
			g.gaps[i].Files = append(gap.Files, g.unreadFiles(gap.level)...)
		}
	}
	var visible map[model.ID]bool
	var steps []byte
	for _, l := range g.levels {
		// A component works on the objects of the kustomization that uses it.
		user := l
		for user.isComponent() && user.above != nil {
			user = user.above
		}
		if !slices.ContainsFunc(slices.Collect(maps.Keys(user.closure(map[*level]bool{}))), func(l *level) bool { return hiding[l] }) {
			continue
		}
		if visible == nil {
			visible = g.visibleObjects()
		}
		err := g.edit(&g.bundle, l, func(k *types.Kustomization) error {
			steps = append(steps, (&splitter{g, l, visible}).takeHidden(k)...)
			return nil
		})
		if err != nil {
			return err
		}
	}
	for i := range g.gaps {
		if len(g.gaps[i].Hides) > 0 {
			g.gaps[i].AddInput(steps)
		}
	}
	return nil
}

// unreadFiles lists the files below a level that kustomize itself does not read, but for documents.
func (g *bundler) unreadFiles(l *level) []string {
	return slices.DeleteFunc(slices.Clone(l.tree.Under(l.dir)), func(name string) bool {
		_, read := g.Files[l.at+"/"+name]
		return read || strings.HasSuffix(name, ".md")
	})
}

// visibleObjects holds the kind and name of each object that the build has, and its name alone.
func (g *bundler) visibleObjects() map[model.ID]bool {
	visible := map[model.ID]bool{}
	add := func(kind, name string) {
		visible[model.ID{Kind: kind, Name: name}], visible[model.ID{Name: name}] = true, true
	}
	for _, in := range g.inputs {
		if in.role == asResource {
			for _, document := range schema.Headers(in.content) {
				add(text(document, "kind"), yamltext.Text(document, "metadata", "name"))
			}
		}
	}
	for _, name := range g.standIns {
		add("Secret", name)
	}
	for _, l := range g.levels {
		for field, kind := range map[string]string{"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"} {
			for _, generator := range values(l.root, field) {
				if creates(text(generator, "behavior")) {
					add(kind, text(generator, "name"))
				}
			}
		}
	}
	return visible
}

func creates(behavior string) bool { return behavior != "merge" && behavior != "replace" }

// splitter tells the steps of a level that aim at visible objects from those that may aim into a gap.
type splitter struct {
	*bundler
	level   *level
	visible map[model.ID]bool
}

// sees reports whether an object is visible, under this name or before any prefixes and suffixes. The kind may be empty.
func (s *splitter) sees(kind, name string) bool {
	names := map[string]bool{name: true}
	for _, l := range s.levels {
		for name := range maps.Clone(names) {
			names[strings.TrimSuffix(strings.TrimPrefix(name, text(l.root, "namePrefix")), text(l.root, "nameSuffix"))] = true
		}
	}
	for name := range names {
		if s.visible[model.ID{Kind: kind, Name: name}] {
			return true
		}
	}
	return false
}

// takeHidden removes from a kustomization the steps that would fail for want of a hidden object.
// It returns the text of all the steps that can change such an object.
func (s *splitter) takeHidden(k *types.Kustomization) []byte {
	hidden := *k
	hidden.Resources, hidden.Components, hidden.Generators, hidden.MetaData = nil, nil, nil, nil
	hidden.Images = slices.DeleteFunc(slices.Clone(k.Images), func(image types.Image) bool {
		return slices.ContainsFunc(s.inputs, func(in input) bool {
			return in.role == asResource &&
				regexp.MustCompile(`image"?: *["']?`+regexp.QuoteMeta(image.Name)+`["':@,}\s]`).Match(in.content)
		})
	})
	k.Replicas, hidden.Replicas = partition(k.Replicas, func(r types.Replica) bool { return s.sees("", r.Name) })
	k.ConfigMapGenerator, hidden.ConfigMapGenerator = partition(k.ConfigMapGenerator, func(c types.ConfigMapArgs) bool {
		return creates(c.Behavior) || s.sees("ConfigMap", c.Name)
	})
	k.SecretGenerator, hidden.SecretGenerator = partition(k.SecretGenerator, func(c types.SecretArgs) bool {
		return creates(c.Behavior) || s.sees("Secret", c.Name)
	})
	//nolint:staticcheck // Repositories still use the deprecated fields.
	{
		k.Patches, hidden.Patches = s.patches(k.Patches)
		k.PatchesJson6902, hidden.PatchesJson6902 = s.patches(k.PatchesJson6902)
		k.PatchesStrategicMerge, hidden.PatchesStrategicMerge = s.mergePatches(k.PatchesStrategicMerge)
	}
	steps, _ := k8syaml.Marshal(hidden) // It has just been read.
	if string(steps) == fmt.Sprintf("apiVersion: %s\nkind: %s\n", k.APIVersion, k.Kind) {
		return nil
	}
	// What remains may name files: those of transformers, replacements and generators.
	for _, in := range s.inputs {
		if in.level == s.level && in.role != asResource && in.path != "" && bytes.Contains(steps, []byte(in.path)) {
			steps = append(steps, in.content...)
		}
	}
	return steps
}

// patches keeps every patch with a target, since kustomize lets that match nothing.
func (s *splitter) patches(all []types.Patch) (kept, hidden []types.Patch) {
	for _, patch := range all {
		if patch.Target != nil {
			if kept = append(kept, patch); !s.sees(patch.Target.Kind, patch.Target.Name) {
				hidden = append(hidden, patch)
			}
			continue
		}
		seen, unseen := s.documents(cmp.Or(patch.Path, patch.Patch))
		if unseen == "" {
			kept = append(kept, patch)
			continue
		}
		if hidden = append(hidden, types.Patch{Patch: unseen}); seen != "" {
			kept = append(kept, types.Patch{Patch: seen, Options: patch.Options})
		}
	}
	return kept, hidden
}

func (s *splitter) mergePatches(all []types.PatchStrategicMerge) (kept, hidden []types.PatchStrategicMerge) {
	for _, patch := range all {
		seen, unseen := s.documents(string(patch))
		if unseen == "" {
			kept = append(kept, patch)
		} else if hidden = append(hidden, types.PatchStrategicMerge(unseen)); seen != "" {
			kept = append(kept, types.PatchStrategicMerge(seen))
		}
	}
	return kept, hidden
}

// documents divides a strategic-merge patch, given by its path or its text, by whether its objects are visible.
func (s *splitter) documents(patch string) (seen, unseen string) {
	i := slices.IndexFunc(s.inputs, func(in input) bool {
		return in.level == s.level && in.role == asPatch &&
			in.path+in.inline == patch
	})
	if i < 0 {
		return "", "" // kustomize reports a missing file.
	}
	objects, _ := model.Parse("", s.inputs[i].content) // It also reports a broken one.
	visible, hidden := partition(objects, func(o *model.Object) bool { return s.sees(o.Kind, o.Name) })
	return string(model.Join(visible)), string(model.Join(hidden))
}

func partition[T any](all []T, test func(T) bool) (yes, no []T) {
	for _, item := range all {
		if test(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}
