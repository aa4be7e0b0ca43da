package check

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sebumi/sebumi/internal/manifest"
	"github.com/sebumi/sebumi/internal/manifest/diff"
	"github.com/sebumi/sebumi/pipelines/report"
)

// fixed is a field that cannot change once its object exists.
type fixed struct {
	path string
	// unset is what the server takes for a missing value.
	unset any
	// assigned is set when the cluster picks a missing value, so that only two written values can be compared.
	assigned bool
}

func fixedFields(kind groupKind) []fixed {
	switch kind.group + "/" + kind.kind {
	case "apps/Deployment", "apps/DaemonSet", "apps/ReplicaSet":
		return []fixed{{path: "spec.selector"}}
	case "apps/StatefulSet":
		return []fixed{{path: "spec.selector"}, {path: "spec.serviceName", unset: ""}, {path: "spec.volumeClaimTemplates"}, {path: "spec.podManagementPolicy", unset: "OrderedReady"}}
	case "batch/Job":
		return []fixed{{path: "spec.template"}, {path: "spec.selector", assigned: true}, {path: "spec.completionMode", unset: "NonIndexed"}, {path: "spec.podFailurePolicy"}}
	case "/Service":
		return []fixed{{path: "spec.clusterIP", assigned: true}}
	case "/PersistentVolumeClaim":
		return []fixed{
			{path: "spec.accessModes"}, {path: "spec.selector"}, {path: "spec.volumeMode", unset: "Filesystem"},
			{path: "spec.storageClassName", assigned: true}, {path: "spec.volumeName", assigned: true},
		}
	case "/Secret":
		return []fixed{{path: "type", unset: "Opaque"}}
	case "rbac.authorization.k8s.io/RoleBinding", "rbac.authorization.k8s.io/ClusterRoleBinding":
		return []fixed{{path: "roleRef.kind"}, {path: "roleRef.name"}}
	case "storage.k8s.io/StorageClass":
		return []fixed{{path: "provisioner"}, {path: "parameters"}, {path: "reclaimPolicy", unset: "Delete"}, {path: "volumeBindingMode", unset: "Immediate"}}
	case "scheduling.k8s.io/PriorityClass":
		return []fixed{{path: "value"}, {path: "preemptionPolicy", unset: "PreemptLowerPriority"}}
	case "networking.k8s.io/IngressClass":
		return []fixed{{path: "spec.controller"}}
	case "node.k8s.io/RuntimeClass":
		return []fixed{{path: "handler"}}
	case "apiextensions.k8s.io/CustomResourceDefinition":
		return []fixed{{path: "spec.scope"}, {path: "spec.names.kind"}}
	}
	return nil
}

func (c *checker) immutableFields(_ context.Context, app manifest.Pair) []finding {
	if app.Base == nil {
		return nil
	}
	var found []finding
	for _, pair := range c.differences[app.Head.Name] {
		o := pair.Head
		if pair.Base == nil || o == nil || pair.Base.Name != o.Name || !hasGoType(o) {
			continue
		}
		// In another namespace it is another object.
		if policy := c.head.policy(app.Head); policy.Recreates(o.View()) || policy.Yields(o.View()) || placed(app.Base, o.ID) != placed(app.Head, o.ID) {
			continue
		}
		for _, path := range frozenChanges(pair) {
			f := about("immutable-field", report.Error, o, path,
				"undo this part, give the object a new name, or have the deployer recreate it (Flux: `kustomize.toolkit.fluxcd.io/force: enabled`; Argo CD: `Force=true,Replace=true`)",
				"%s cannot change once the %s exists, so the API server refuses the update", path, o.Kind)
			if changes := changesUnder(pair, path); changes != "" {
				f.Evidence = []report.Evidence{{Title: "what changed", Text: changes}}
			}
			if manifest.At(pair.Base.Content(), "spec", "ttlSecondsAfterFinished") != nil {
				f.Severity, f.Message = report.Warning, f.Message+" until the old Job has finished and been removed"
			}
			found = append(found, f)
		}
	}
	return found
}

func changesUnder(pair diff.Pair, path string) string {
	var lines []string
	for _, f := range diff.Shown(pair.Base, pair.Head) {
		if strings.HasPrefix(f.Field, path) && f.Patch == "" && !strings.Contains(f.From+f.To, "\n") {
			lines = append(lines, f.Field+": "+cmp.Or(f.From, "(none)")+" -> "+cmp.Or(f.To, "(none)"))
		}
	}
	return strings.Join(lines, "\n")
}

func frozenChanges(pair diff.Pair) (paths []string) {
	before, after := canonical(pair.Base), canonical(pair.Head)
	fields := fixedFields(groupKind{pair.Head.Group, pair.Head.Kind})
	if manifest.As[bool](before, "immutable") {
		fields = append(fields, fixed{path: "immutable"}, fixed{path: "data"}, fixed{path: "binaryData"}, fixed{path: "stringData"})
	}
	for _, f := range fields {
		keys := strings.Split(f.path, ".")
		was, now := withoutDefaults(manifest.At(before, keys...)), withoutDefaults(manifest.At(after, keys...))
		// An address is never assigned as None.
		if f.assigned && (now == nil || was == nil && now != "None") {
			continue
		}
		if was == nil {
			was = f.unset
		}
		if now == nil {
			now = f.unset
		}
		if !reflect.DeepEqual(was, now) {
			paths = append(paths, f.path)
		}
	}
	if pair.Head.Kind == "PersistentVolumeClaim" {
		was, errWas := resource.ParseQuantity(manifest.As[string](before, "spec", "resources", "requests", "storage"))
		now, errNow := resource.ParseQuantity(manifest.As[string](after, "spec", "resources", "requests", "storage"))
		if errWas == nil && errNow == nil && now.Cmp(was) < 0 {
			paths = append(paths, "spec.resources.requests.storage")
		}
	}
	return paths
}

// canonical goes through the Go type, so that 1024Mi is 1Gi.
func canonical(o *manifest.Object) map[string]any {
	typed, err := scheme().New(o.GVK())
	if err != nil || o.IsCRD() || o.Decode(typed) != nil {
		return o.Content()
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return o.Content()
	}
	return content
}

// serverDefaults are values inside pod and claim templates that mean the same written or not.
var serverDefaults = map[string]any{
	"apiVersion": "v1", "kind": "PersistentVolumeClaim", "volumeMode": "Filesystem", "protocol": "TCP", "dnsPolicy": "ClusterFirst",
	"schedulerName": "default-scheduler", "terminationGracePeriodSeconds": int64(30), "imagePullPolicy": "IfNotPresent",
	"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File", "defaultMode": int64(0o644), "phase": "Pending",
}

// withoutDefaults also drops what is empty, and returns nil if nothing is left.
func withoutDefaults(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, field := range value {
			if field = withoutDefaults(field); field != nil && !reflect.DeepEqual(field, serverDefaults[key]) {
				kept[key] = field
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		var kept []any
		for _, item := range value {
			kept = append(kept, withoutDefaults(item))
		}
		if kept == nil {
			return nil
		}
		return kept
	}
	return value
}
