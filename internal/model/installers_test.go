package model

import (
	"context"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestInstallersRenderTheLikelyAppsFirst(t *testing.T) {
	for _, c := range []struct {
		group, kind, holder string
		rendered            []string
	}{
		{"cert-manager.io", "Issuer", "cert-manager", []string{"cert-manager"}},
		{"cert-manager.io", "Issuer", "platform", []string{"cert-manager", "platform", "sealed-secrets"}},
		{"bitnami.com", "SealedSecret", "sealed-secrets", []string{"sealed-secrets"}},
		{"helm.toolkit.fluxcd.io", "HelmRelease", "", nil},
	} {
		var mutex sync.Mutex
		var rendered []string
		m := &Model{Apps: []*App{{Name: "cert-manager"}, {Name: "platform"}, {Name: "sealed-secrets"}}}
		m.Stock = func(_ context.Context, app *App) Output {
			mutex.Lock()
			defer mutex.Unlock()
			rendered = append(rendered, app.Name)
			return Output{}
		}
		found := m.Installers(t.Context(), m.Apps, schema.GroupKind{Group: c.group, Kind: c.kind},
			func(app *App) bool { return app.Name == c.holder })
		if slices.Sort(rendered); !slices.Equal(rendered, c.rendered) || (len(found) == 1) != (c.holder != "") {
			t.Errorf("for %s in %q it rendered %q, and found %d", c.kind, c.holder, rendered, len(found))
		}
	}
}
