package diff

import (
	"slices"

	"github.com/sebumi/sebumi/internal/manifest"
	"github.com/sebumi/sebumi/pipelines/report"
)

// Change describes what differs in the apps of a change. What is the same in many apps is given once.
func Change(change *manifest.Change) *report.Report {
	result := &report.Report{}
	pairs := make([][]Pair, len(change.Pairs))
	// arriving holds the objects that apps gain. One that another app of the cluster loses has only moved.
	type place struct {
		manifest.ID
		cluster string
	}
	arriving := map[place]bool{}
	for i, app := range change.Pairs {
		pairs[i] = Of(app)
		for _, pair := range pairs[i] {
			if pair.Base == nil {
				arriving[place{pair.Head.ID, app.Head.Cluster}] = true
			}
		}
	}
	diffs, highlights := map[string]int{}, map[string]int{}
	for i, app := range change.Pairs {
		name, prunes := app.App().Name, pruning(app)
		for _, pair := range pairs[i] {
			d, differs := describe(pair)
			if !differs {
				continue
			}
			// Environments differ in their namespaces, and make the same change all the same.
			namespace := d.Namespace
			d.Namespace = ""
			key := oneLine(d)
			if at, seen := diffs[key]; seen && !last(result.Diffs[at].Apps, name) {
				if result.Diffs[at].Apps = append(result.Diffs[at].Apps, name); result.Diffs[at].Namespace != namespace {
					result.Diffs[at].Namespace = ""
				}
			} else {
				d.Apps, d.Namespace = []string{name}, namespace
				diffs[key], result.Diffs = len(result.Diffs), append(result.Diffs, d)
			}
			deleted := pair.Head == nil && !arriving[place{pair.Base.ID, app.App().Cluster}] && prunes(pair.Base)
			for _, h := range highlight(pair, deleted) {
				key := oneLine(h)
				if _, seen := highlights[key]; !seen {
					highlights[key], result.Highlights = len(result.Highlights), append(result.Highlights, h)
				}
				if h := &result.Highlights[highlights[key]]; !last(h.Apps, name) {
					h.Apps = append(h.Apps, name)
				}
			}
		}
	}
	slices.SortStableFunc(result.Highlights, func(a, b report.Highlight) int { return urgency(a) - urgency(b) })
	return result
}

func last(names []string, name string) bool { return len(names) > 0 && names[len(names)-1] == name }

func describe(pair Pair) (d report.Diff, differs bool) {
	o := pair.Object()
	d = report.Diff{Object: o.String(), Namespace: o.Namespace, Action: "change"}
	switch {
	case pair.Base == nil:
		d.Action = "add"
	case pair.Head == nil:
		d.Action = "remove"
	case o.IsCRD():
		d.Fields, d.Summary = crdChange(pair.Base, pair.Head)
	default:
		d.Object, d.Fields = stem(o).String(), Shown(pair.Base, pair.Head)
	}
	return d, d.Action != "change" || len(d.Fields)+len(d.Summary) > 0
}
