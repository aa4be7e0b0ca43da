// Package deployer says how Flux and Argo CD apply an app, by its declaration and the annotations of its objects.
package deployer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/manifest"
)

// Policy is how an app's deployer applies it.
type Policy struct {
	// Flux and Argo say whose annotations count. With no known deployer, both do. Helm is set when Helm installs the app.
	Flux, Argo, Helm bool
	// Manager is the deployer's name as a field manager.
	Manager           string
	CreateNamespace   bool
	NamespaceMetadata map[string]any
	Timeout           time.Duration
	Health            []config.HealthRule
	HealthChecks      []Reference
	Ignores           []IgnoreRule
	Install, Upgrade  HelmAction
	// ClientSide is set unless a sync option says otherwise, and KeepsDrift when an apply leaves ignored fields as they are.
	ClientSide, KeepsDrift bool

	force, prune, pruneOnRemoval bool
	syncOptions                  []string
}

// Reference is an entry of a Kustomization's healthChecks.
type Reference struct{ APIVersion, Kind, Name, Namespace string }

// HelmAction is a HelmRelease's spec.install or spec.upgrade.
type HelmAction struct {
	CRDs                                              string
	SkipCRDs, CreateNamespace, Force                  bool
	DisableHooks, DisableWait, DisableTakeOwnership   bool
	DisableOpenAPIValidation, DisableSchemaValidation bool
	// ServerSide is what serverSideApply comes to.
	ServerSide bool `json:"-"`
}

// declaration holds what is read of a Flux Kustomization, a HelmRelease or an Argo CD Application.
type declaration struct {
	Metadata struct{ Finalizers []string }
	Spec     struct {
		Force, Prune            bool
		DeletionPolicy, Timeout string
		HealthChecks            []Reference
		HealthCheckExprs        []config.HealthRule
		Ignore                  []IgnoreRule

		Install struct {
			HelmAction
			ServerSideApply *bool
		}
		Upgrade struct {
			HelmAction
			ServerSideApply string
		}
		DriftDetection struct{ Ignore []IgnoreRule }

		IgnoreDifferences []IgnoreRule
		SyncPolicy        struct {
			Automated                *struct{ Prune bool }
			SyncOptions              []string
			ManagedNamespaceMetadata map[string]any
		}
	}
}

// PolicyOf reads an app's declaration.
func PolicyOf(app *manifest.App) Policy {
	if app.Declaration == nil {
		return Policy{Flux: true, Argo: true, Manager: "sebumi", prune: true, pruneOnRemoval: true}
	}
	var d declaration
	// A field of the wrong type keeps its default here, and the dry run of the declaration reports it.
	content, _ := json.Marshal(app.Declaration.Content())
	_ = json.Unmarshal(content, &d)
	spec := d.Spec
	p := Policy{Health: spec.HealthCheckExprs, HealthChecks: spec.HealthChecks, Ignores: slices.Concat(spec.Ignore, spec.DriftDetection.Ignore, spec.IgnoreDifferences)}
	p.Timeout, _ = time.ParseDuration(spec.Timeout)
	switch app.Deployer {
	case manifest.FluxHelm:
		p.Helm, p.Manager, p.pruneOnRemoval = len(app.Releases) > 0, "helm-controller", true
		p.Install, p.Upgrade, p.CreateNamespace = spec.Install.HelmAction, spec.Upgrade.HelmAction, spec.Install.CreateNamespace
		p.Install.ServerSide = *cmp.Or(spec.Install.ServerSideApply, new(true))
		upgrade := spec.Upgrade.ServerSideApply
		p.Upgrade.ServerSide = !spec.Upgrade.Force && (upgrade == "enabled" || upgrade != "disabled" && p.Install.ServerSide)
	case manifest.ArgoCD:
		sync := spec.SyncPolicy
		p.Argo, p.ClientSide, p.Manager, p.syncOptions = true, true, "argocd-controller", sync.SyncOptions
		// Whoever syncs by hand may prune, and pruning is what can break things.
		p.prune = sync.Automated == nil || sync.Automated.Prune
		p.pruneOnRemoval = slices.ContainsFunc(d.Metadata.Finalizers, func(f string) bool { return strings.HasPrefix(f, "resources-finalizer.argocd.argoproj.io") })
		p.CreateNamespace, p.NamespaceMetadata = slices.Contains(sync.SyncOptions, "CreateNamespace=true"), sync.ManagedNamespaceMetadata
		p.KeepsDrift = slices.Contains(sync.SyncOptions, "RespectIgnoreDifferences=true")
	default:
		p.Flux, p.Manager, p.force, p.prune, p.KeepsDrift = true, "kustomize-controller", spec.Force, spec.Prune, true
		p.pruneOnRemoval = spec.DeletionPolicy != "Orphan" && (spec.Prune || cmp.Or(spec.DeletionPolicy, "MirrorPrune") != "MirrorPrune")
	}
	return p
}

// Says reports whether an object gives one of Flux's settings a value, by label or by annotation.
func (p *Policy) Says(o *unstructured.Unstructured, setting, value string) bool {
	key := "kustomize.toolkit.fluxcd.io/" + setting
	return p.Flux && (strings.EqualFold(o.GetAnnotations()[key], value) || strings.EqualFold(o.GetLabels()[key], value))
}

// Option reports whether one of Argo CD's sync options holds for an object.
func (p *Policy) Option(o *unstructured.Unstructured, option string) bool {
	name, _, _ := strings.Cut(option, "=")
	for _, set := range slices.Concat(words(o, "argocd.argoproj.io/sync-options"), p.syncOptions) {
		if strings.HasPrefix(set, name+"=") {
			return p.Argo && set == option
		}
	}
	return false
}

// LeavesAlone reports whether the deployer neither applies nor prunes an object.
func (p *Policy) LeavesAlone(o *unstructured.Unstructured) bool {
	return p.Says(o, "ssa", "Ignore") || p.Says(o, "reconcile", "disabled")
}

// Yields reports whether the deployer leaves an object that exists as it is.
func (p *Policy) Yields(o *unstructured.Unstructured) bool {
	return p.LeavesAlone(o) || p.Says(o, "ssa", "IfNotPresent")
}

// Recreates reports whether the deployer is told to delete an object that it cannot update.
func (p *Policy) Recreates(o *unstructured.Unstructured) bool {
	return p.force || p.Says(o, "force", "enabled") || p.Hook(o).Is() || p.Option(o, "Force=true") && p.Option(o, "Replace=true")
}

// Prunes reports whether an object that was applied under p is deleted once it is gone from its app.
// next is the app's new policy, or nil if the app is gone too.
func (p *Policy) Prunes(o *unstructured.Unstructured, next *Policy) bool {
	switch {
	case p.Hook(o).Is():
		return false
	case p.Helm:
		return o.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	case p.LeavesAlone(o), p.Says(o, "prune", "disabled"), p.Option(o, "Prune=false"), p.Option(o, "Prune=confirm"):
		return false
	case next == nil:
		return p.pruneOnRemoval
	}
	return next.prune
}

func words(o *unstructured.Unstructured, annotation string) []string {
	return strings.FieldsFunc(o.GetAnnotations()[annotation], func(r rune) bool { return r == ',' || r == ' ' })
}
