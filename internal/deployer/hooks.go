package deployer

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The phases of a sync, in order.
const (
	PreSync = iota - 1
	InSync
	PostSync
)

// Hook says when a hook runs. The zero value is an ordinary object.
type Hook struct {
	Phases []int
	// Never is set for what no sync applies: tests, and hooks for failure or deletion.
	Never             bool
	DeleteWhenSuccess bool
}

// Is reports whether the object is a hook at all.
func (h Hook) Is() bool { return h.Never || len(h.Phases) > 0 }

// Hook reads Argo CD's and Helm's hook annotations.
func (p *Policy) Hook(o *unstructured.Unstructured) (h Hook) {
	names := words(o, "argocd.argoproj.io/hook")
	if len(names) == 0 || p.Helm {
		names = slices.DeleteFunc(words(o, "helm.sh/hook"), func(name string) bool { return name == "crd-install" })
	}
	if len(names) == 0 || !p.Argo && !p.Helm {
		return h
	}
	phases := map[string]int{"PreSync": PreSync, "pre-install": PreSync, "pre-upgrade": PreSync, "Sync": InSync,
		"PostSync": PostSync, "post-install": PostSync, "post-upgrade": PostSync}
	for _, name := range names {
		if phase, ok := phases[name]; ok && !slices.Contains(h.Phases, phase) {
			h.Phases = append(h.Phases, phase)
		}
	}
	h.Never = len(h.Phases) == 0
	h.DeleteWhenSuccess = slices.Contains(words(o, "argocd.argoproj.io/hook-delete-policy"), "HookSucceeded") ||
		slices.Contains(words(o, "helm.sh/hook-delete-policy"), "hook-succeeded")
	return h
}

// Wave gives an object's place in the order of a sync.
func (p *Policy) Wave(o *unstructured.Unstructured) int {
	if !p.Argo {
		return 0
	}
	wave, _ := strconv.Atoi(cmp.Or(o.GetAnnotations()["argocd.argoproj.io/sync-wave"], o.GetAnnotations()["helm.sh/hook-weight"])) // As in Argo CD, anything else is wave 0.
	return wave
}
