package model

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Installers finds, among apps that must download their objects, those that hold a kind's CRD. Rendering every chart of a
// repository is slow, so it first tries those whose names suggest the kind.
func (m *Model) Installers(ctx context.Context, apps []*App, kind schema.GroupKind, holdsIt func(*App) bool) []*App {
	// A deployer is installed before its charts are, or from outside the repository.
	ofDeployer := strings.Contains(kind.Group, "fluxcd.") || kind.Group == "argoproj.io" && strings.HasPrefix(kind.Kind, "App")
	likely := slices.DeleteFunc(slices.Clone(apps), func(app *App) bool {
		return !suggests(app, kind) && (!ofDeployer || app.Policy.Helm || app.Path == "")
	})
	found := slices.DeleteFunc(m.Rendered(ctx, likely...), func(app *App) bool { return !holdsIt(app) })
	if len(found) > 0 || ofDeployer {
		return found
	}
	return slices.DeleteFunc(m.Rendered(ctx, apps...), func(app *App) bool { return !holdsIt(app) })
}

// installerNames has a word of the usual app's name, for the groups that do not tell it.
var installerNames = map[string]string{"monitoring.coreos.com": "prometheus", "postgresql.cnpg.io": "cloudnative"}

func suggests(app *App, kind schema.GroupKind) bool {
	plain := strings.NewReplacer("-", "", "fluxcd", "flux", "argoproj", "argo").Replace
	name, labels := app.Name, strings.Split(kind.Group, ".")
	if app.Declaration != nil {
		name = app.Declaration.Name
	}
	words := append(labels[:len(labels)-1], strings.ToLower(kind.Kind), "crd", installerNames[kind.Group])
	return slices.ContainsFunc(words, func(word string) bool { return word != "" && strings.Contains(plain(name), plain(word)) })
}
