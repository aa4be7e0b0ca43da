package workspace

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fault/skipped"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

// installedCRDs looks for the CRDs that no file of the tree spells out: among those that sebumi.yaml names, those of snapshots,
// and those of charts and remotes.
func (w *Workspace) installedCRDs(t *tree.Tree) schema.More {
	var named cache.Memo[*tree.Tree, []*model.Object]
	return func(ctx context.Context, group, name string) []*model.Object {
		kind := runtimeschema.GroupKind{Group: group, Kind: name}
		among := func(objects []*model.Object) []*model.Object {
			return slices.DeleteFunc(slices.Clone(objects), func(o *model.Object) bool { return !o.IsCRD() || o.Defines() != kind })
		}
		found := among(named.Value(t, func() []*model.Object { return w.namedCRDs(ctx, t) }))
		// With nothing to download and no chart at hand, finding the apps would teach nothing.
		if len(found) > 0 || w.Offline && w.NoCache && !slices.ContainsFunc(t.Files(), isChart) {
			return found
		}
		m, err := w.StockModel(ctx, t)
		if err != nil {
			return nil
		}
		apps := slices.DeleteFunc(slices.Clone(m.Apps), func(app *model.App) bool { return app.SelfContained && !mentionsChart(t, app) })
		for _, app := range m.Installers(ctx, apps, kind, func(app *model.App) bool { return len(among(app.Objects)) > 0 }) {
			found = append(found, among(app.Objects)...)
		}
		return found
	}
}

func (w *Workspace) namedCRDs(ctx context.Context, t *tree.Tree) (objects []*model.Object) {
	for _, source := range w.Config.Render.CRDs {
		found, err := w.configuredCRDs(ctx, t, source)
		if err != nil && (t == w.Working || errors.Is(err, fault.ErrUnavailable)) {
			w.unreadCRDs.Store(source, err)
		}
		objects = append(objects, found...)
	}
	for _, env := range w.Config.Environments {
		if snapshot := w.Snapshots[env.Name]; snapshot != nil {
			objects = append(objects, snapshot.Objects...)
		}
	}
	return objects
}

func isChart(name string) bool { return path.Base(name) == "Chart.yaml" || path.Ext(name) == ".tgz" }

func mentionsChart(t *tree.Tree, app *model.App) bool {
	return slices.ContainsFunc(app.Reads, func(read string) bool {
		return strings.HasSuffix(read, "/") && slices.ContainsFunc(t.Under(read), isChart)
	})
}

func (w *Workspace) configuredCRDs(ctx context.Context, t *tree.Tree, source string) ([]*model.Object, error) {
	if strings.Contains(source, "://") {
		text, err := w.Fetch.File(ctx, source)
		if err != nil {
			return nil, err
		}
		return model.Parse(fetch.Public(source), text)
	}
	// The catalog reads the files that git lists by itself. This finds ignored ones, and tells of a wrong path.
	if t.IsDir(source) {
		return nil, nil
	}
	text, err := t.ReadFile(source)
	if err != nil {
		return nil, err
	}
	return model.Parse(source, text)
}

// UnreadCRDs reports the entries of render.crds that were needed and could not be read.
func (w *Workspace) UnreadCRDs() *report.Report {
	result := &report.Report{}
	for _, source := range w.Config.Render.CRDs {
		if err, failed := w.unreadCRDs.Load(source); failed {
			result.Add(skipped.Failed(fetch.Public(source), fmt.Errorf("its CRDs were not read: %w", err.(error))))
		}
	}
	return result
}
