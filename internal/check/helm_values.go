package check

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/fault/reason"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/render/helm"
	"github.com/sebumi/sebumi/pipelines/report"
)

// mostTrials bounds how often one release is rendered again, to see what a value does.
const mostTrials = 60

// releaseChange is a release of the head, and the same one in the base.
type releaseChange struct {
	*checker
	app *model.App
	// old has no chart if the release is new.
	now, old model.Release
	trials   int
}

// helmValues finds values that do nothing: new ones that the chart never reads, and old ones that a new chart no longer reads.
func helmValues(ctx context.Context, c *checker, app *change.App) (found []finding) {
	for _, release := range app.Head.Releases {
		rc := &releaseChange{checker: c, app: app.Head, now: *release}
		if app.Base != nil {
			if i := slices.IndexFunc(app.Base.Releases, func(old *model.Release) bool { return old.Name == release.Name }); i >= 0 {
				rc.old = *app.Base.Releases[i]
			} else if len(app.Base.Releases) == 1 && len(app.Head.Releases) == 1 {
				rc.old = *app.Base.Releases[0]
			}
		}
		sameChart := maps.EqualFunc(rc.old.Chart, rc.now.Chart, bytes.Equal)
		if sameChart && reflect.DeepEqual(rc.old.Values, rc.now.Values) {
			continue
		}
		found = append(found, rc.breaksRemoteSchema(ctx)...)
		if rc.liftSubchartValues(); !sameChart {
			found = append(found, rc.doubledRegistries()...)
		}
		if reads := readChart(&rc.now); reads != nil {
			found = append(found, rc.neverRead(ctx, reads, reads.root, nil, rc.now.Values)...)
			found = append(found, rc.strayItemKeys(ctx, nil, rc.now.Values)...)
			if !sameChart && rc.old.Chart != nil && len(rc.now.Gaps) == 0 {
				found = append(found, rc.noLongerRead(ctx, cmp.Or(readChart(&rc.old), reads), reads, nil, rc.now.Values)...)
			}
		}
	}
	return found
}

// liftSubchartValues counts what a chart of this repository sets for its subcharts as the user's values, and not as defaults.
// Many repositories wrap each upstream chart in one of their own.
func (rc *releaseChange) liftSubchartValues() {
	if !rc.Head.Tree.IsFile(rc.app.Path + "/Chart.yaml") {
		return
	}
	var subcharts []string
	for _, release := range []*model.Release{&rc.old, &rc.now} {
		var metadata struct {
			Dependencies []struct{ Name, Alias string }
		}
		_ = yaml.Unmarshal(release.Chart["Chart.yaml"], &metadata) // It has been rendered.
		for _, dependency := range metadata.Dependencies {
			subcharts = append(subcharts, dependency.Name, dependency.Alias)
		}
	}
	for _, release := range []*model.Release{&rc.old, &rc.now} {
		defaults, _ := render.Values("values.yaml", release.Chart["values.yaml"])
		lifted := maps.Clone(defaults)
		// A chart with no templates has no use for defaults of its own.
		hasTemplates := slices.ContainsFunc(slices.Collect(maps.Keys(release.Chart)), func(name string) bool {
			return strings.HasPrefix(name, "templates/")
		})
		maps.DeleteFunc(lifted, func(key string, _ any) bool { return hasTemplates && !slices.Contains(subcharts, key) })
		if len(lifted) > 0 {
			maps.DeleteFunc(defaults, func(key string, _ any) bool { return lifted[key] != nil })
			release.Chart, release.Values = maps.Clone(release.Chart), loader.MergeMaps(lifted, release.Values)
			release.Chart["values.yaml"], _ = yaml.Marshal(defaults) // They came from YAML.
		}
	}
}

// neverRead walks the values below one of the chart's keys, for new keys that the chart does not know.
func (rc *releaseChange) neverRead(
	ctx context.Context, reads *chartReads, parent *valueNode, above []string, values map[string]any,
) (found []finding) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		keys := append(slices.Clone(above), key)
		if known := parent.children[key]; known != nil {
			if !known.freeForm {
				found = append(found, rc.neverRead(ctx, reads, known, keys, model.As[map[string]any](values[key]))...)
			}
		} else if values[key] != nil && model.At(rc.old.Values, keys...) == nil {
			found = append(found, rc.judgeUnknown(ctx, reads, keys)...)
		}
	}
	return found
}

// judgeUnknown judges a new value whose last key the chart does not know.
func (rc *releaseChange) judgeUnknown(ctx context.Context, reads *chartReads, keys []string) []finding {
	above, key := keys[:len(keys)-1], keys[len(keys)-1]
	// inMap is set if a template takes a map above the key as a whole. It then reads the key once a switch is on, for all we know.
	inMap, inAll := false, false
	for i := range len(keys) {
		node := reads.root.find(keys[:i])
		inMap, inAll = inMap || node.whole && !node.isChart, inAll || node.whole && node.isChart
	}
	mayRead := inMap || inAll && reads.words[key]
	var meant []string
	near := prose.Meant(key, slices.Collect(maps.Keys(reads.root.find(above).children)))
	if near != "" && (!mayRead || !reads.words[key]) {
		meant = append(slices.Clone(above), near)
	} else if !inMap {
		meant = otherLevel(reads, keys)
	}
	if meant == nil && (mayRead || rc.isHandedToAll(keys)) || rc.trials >= mostTrials {
		return nil
	}
	where := rc.locate(keys)
	if where.isAnchor || where.isShared || rc.matters(ctx, rc.now, keys, nil) {
		return nil
	}
	// Where the templates leave a doubt, the proof is that the value does something under the other name.
	if mayRead && !rc.matters(ctx, rc.now, keys, meant) {
		return nil
	}
	f := rc.fault(keys, where, "the chart never reads the value "+strings.Join(keys, "."))
	if meant == nil {
		return []finding{f.asWarning().withFix("look it up in the chart's values.yaml, or remove it")}
	}
	f.Message += "; did you mean " + strings.Join(meant, ".") + "?"
	return []finding{f.withFix("rename it or move it").withClue(MisplacedValue{rc.now.Name, keys, meant})}
}

// otherLevel finds where the chart reads a key of the same name, above or below the place that it is given in.
func otherLevel(reads *chartReads, keys []string) (best []string) {
	above := keys[:len(keys)-1]
	distance := func(path []string) int { return max(len(path)-len(keys), len(keys)-len(path)) }
	for _, path := range reads.root.pathsTo(keys[len(keys)-1], nil) {
		shared := min(len(path), len(keys)) - 1
		isOnTheWay := slices.Equal(path[:shared], above[:shared]) || isSuffix(keys, path)
		// Nearly every map has a switch or a name, so one elsewhere says nothing.
		isCommon := slices.Contains([]string{"enabled", "create", "name"}, path[len(path)-1]) && !isSuffix(above, path[:len(path)-1])
		if isOnTheWay && !isCommon && distance(path) <= 2 && (best == nil || distance(path) < distance(best)) {
			best = path
		}
	}
	return best
}

func isSuffix(end, path []string) bool {
	return len(end) > 0 && len(end) <= len(path) && slices.Equal(path[len(path)-len(end):], end)
}

// noLongerRead tries only the values of which the new chart says less, since each trial takes a render.
func (rc *releaseChange) noLongerRead(
	ctx context.Context, before, after *chartReads, above []string, values map[string]any,
) (found []finding) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		keys := append(slices.Clone(above), key)
		was, now := before.root.find(keys), after.root.find(keys)
		keyIsGone := was != nil && (now == nil || was.whole && !now.whole || was.isChart && !now.isChart)
		saysLess := keyIsGone || before.words[key] && !after.words[key]
		if values[key] == nil || model.At(rc.old.Values, keys...) == nil {
			continue
		}
		if !saysLess || rc.matters(ctx, rc.now, keys, nil) {
			found = append(found, rc.noLongerRead(ctx, before, after, keys, model.As[map[string]any](values[key]))...)
			continue
		}
		if rc.matters(ctx, rc.old, keys, nil) && rc.trials < mostTrials {
			message := "the new chart no longer reads the value " + strings.Join(keys, ".") + ", so the setting is silently lost"
			f := rc.fault(keys, rc.locate(keys), message).withFix("move it to where the chart's release notes say, or remove it")
			if moved := otherLevel(after, keys); moved != nil && before.root.find(moved) == nil {
				f.Message += "; it now reads " + strings.Join(moved, ".")
			}
			found = append(found, f)
		}
	}
	return found
}

// matters reports whether a release renders otherwise without a value or, if movedTo is set, with the value there.
// It says yes when it cannot tell.
func (rc *releaseChange) matters(ctx context.Context, release model.Release, keys, movedTo []string) bool {
	return rc.differs(ctx, release, func(values map[string]any) {
		value := model.At(values, keys...)
		if unstructured.RemoveNestedField(values, keys...); movedTo != nil {
			_ = unstructured.SetNestedField(values, value, movedTo...) // If that is no map, the value is only removed.
		}
	}, movedTo == nil)
}

// differs reports whether a release renders otherwise after an edit to its values. With no trials left, it answers untried.
func (rc *releaseChange) differs(ctx context.Context, release model.Release, edit func(map[string]any), untried bool) bool {
	release.PostRender = nil
	changed := release
	changed.Values = nil
	if rc.trials++; rc.trials > mostTrials || model.FromContent(release.Values).Decode(&changed.Values) != nil {
		return untried
	}
	edit(changed.Values)
	options := helm.Options{KubeVersion: rc.Config.Kubernetes, SkipCRDs: true, SkipTests: true, SkipSchemaValidation: true}
	with, errWith := helm.Template(ctx, rc.Pool, &release, options)
	without, errWithout := helm.Template(ctx, rc.Pool, &changed, options)
	return errWith != nil || errWithout != nil || len(change.Pairs(with, without)) > 0
}

func (rc *releaseChange) breaksRemoteSchema(ctx context.Context) (found []finding) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	violations, err := helm.ValidateRemotely(ctx, rc.Fetch, &rc.now)
	if err != nil {
		why := "its values were not checked against the chart's schema: " + err.Error()
		rc.skip(report.Skip{What: rc.app.Name, Why: why, Reason: reason.Of(err, report.ReasonNoSchema)})
	}
	var before []helm.Violation
	if len(violations) > 0 && rc.old.Chart != nil {
		before, _ = helm.ValidateRemotely(ctx, rc.Fetch, &rc.old) // A base that cannot be checked excuses nothing.
	}
	for _, violation := range violations {
		f := rc.fault(violation.Keys, rc.locate(violation.Keys), "the values break the chart's schema: "+violation.Message)
		f.Existing = slices.ContainsFunc(before, func(old helm.Violation) bool { return old.Message == violation.Message })
		found = append(found, f.withFix("correct the value, as the chart's values.schema.json says"))
	}
	return found
}

func (rc *releaseChange) fault(keys []string, where valuePlace, message string) finding {
	f := entry{file: where.file, line: where.line}.fault("helm-values", message)
	f.Object, f.Field = "Release/"+rc.now.Name, strings.Join(keys, ".")
	if declaration := rc.app.Declaration; declaration != nil {
		f.Object, f.Namespace, f.Field = declaration.String(), declaration.Namespace, strings.TrimSuffix("spec.values."+f.Field, ".")
	}
	return f
}
