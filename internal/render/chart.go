package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render/helm"
)

// AsksForAPIs is in every template that looks at the APIs of its cluster.
const AsksForAPIs = "APIVersions"

// Template renders a release of an app as a deployer does, which shows the chart the version and the APIs of its cluster.
// Options that name either are kept.
func (t *Tools) Template(ctx context.Context, app *Target, release *model.Release, options helm.Options) ([]*model.Object, error) {
	snapshot := t.Snapshots[app.Environment]
	options.KubeVersion = cmp.Or(options.KubeVersion, snapshot.Version(), t.Config.Kubernetes)
	if len(options.APIVersions) > 0 || app.APIs == nil || !mayAskForAPIs(release.Chart) {
		return helm.Template(ctx, t.Pool, release, options)
	}
	apis := func(rendered bool) []string {
		if snapshot == nil {
			return slices.Concat(stableAPIs(), app.APIs(ctx, rendered))
		}
		return slices.Concat(snapshot.APIs, app.APIs(ctx, rendered))
	}
	options.APIVersions = apis(false)
	objects, err := helm.Template(ctx, t.Pool, release, options)
	if err == nil || errors.Is(err, fault.ErrUnavailable) || errors.Is(err, helm.ErrValuesSchema) {
		return objects, err
	}
	// The other charts are worth downloading only if this one would render with the APIs that it asks for.
	hopeful, trial := options, *release
	hopeful.APIVersions, trial.PostRender = slices.Concat(options.APIVersions, AskedAPIs(release.Chart)), nil
	if _, still := helm.Template(ctx, t.Pool, &trial, hopeful); still != nil {
		return nil, err
	}
	options.APIVersions = apis(true)
	return helm.Template(ctx, t.Pool, release, options)
}

// stableAPIs lists what every cluster serves, and Helm's own list lacks: APIServices, and the kinds of each stable version.
var stableAPIs = sync.OnceValue(func() []string {
	apis := []string{"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService", "apiextensions.k8s.io/v1/CustomResourceDefinition"}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		if _, isObject := goType.FieldByName("ObjectMeta"); isObject && (kind.Version == "v1" || kind.Version == "v2") {
			apis = append(apis, kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	slices.Sort(apis)
	return apis
})

var askedAPI = regexp.MustCompile(`APIVersions\.Has +"([^"]+)"`)

// AskedAPIs lists the APIs that the templates of a chart look for by name.
func AskedAPIs(chart map[string][]byte) (apis []string) {
	for _, name := range slices.Sorted(maps.Keys(chart)) {
		for _, match := range askedAPI.FindAllSubmatch(chart[name], -1) {
			apis = append(apis, string(match[1]))
		}
	}
	return apis
}

func mayAskForAPIs(chart map[string][]byte) bool {
	for name, content := range chart {
		if strings.HasSuffix(name, ".tgz") || bytes.Contains(content, []byte(AsksForAPIs)) {
			return true
		}
	}
	return false
}
