package check

// This file holds the API server's rules that follow from a field's name or Go type, wherever it stands.

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sebumi/sebumi/internal/model"
)

// enforced lists names that the server requires wherever the Go type does not let them be left out.
// Other such fields have a default, or may be empty after all.
var enforced = []string{
	"name", "key", "path", "mountPath", "containers", "selector", "template", "jobTemplate", "schedule", "port", "containerPort",
	"claimName", "kind", "roleRef", "verbs", "topologyKey", "operator", "maxReplicas", "scaleTargetRef", "provisioner", "clientConfig",
}

// choices lists the values of the Go types that stand for a closed set.
var choices = map[string]string{
	"PullPolicy": "Always IfNotPresent Never", "Protocol": "TCP UDP SCTP", "URIScheme": "HTTP HTTPS",
	"DNSPolicy": "ClusterFirst ClusterFirstWithHostNet Default None", "TaintEffect": "NoSchedule PreferNoSchedule NoExecute",
	"TolerationOperator": "Equal Exists Gt Lt", "NodeSelectorOperator": "In NotIn Exists DoesNotExist Gt Lt",
	"LabelSelectorOperator": "In NotIn Exists DoesNotExist", "UnsatisfiableConstraintAction": "DoNotSchedule ScheduleAnyway",
	"SeccompProfileType": "RuntimeDefault Localhost Unconfined", "PodFSGroupChangePolicy": "Always OnRootMismatch",
	"HostPathType":           "Directory DirectoryOrCreate File FileOrCreate Socket CharDevice BlockDevice",
	"DeploymentStrategyType": "RollingUpdate Recreate", "DaemonSetUpdateStrategyType": "RollingUpdate OnDelete",
	"PodManagementPolicyType": "OrderedReady Parallel", "ConcurrencyPolicy": "Allow Forbid Replace",
	"ServiceType": "ClusterIP NodePort LoadBalancer ExternalName", "ServiceExternalTrafficPolicy": "Cluster Local",
	"PersistentVolumeAccessMode":    "ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod",
	"PersistentVolumeReclaimPolicy": "Retain Delete Recycle", "VolumeBindingMode": "Immediate WaitForFirstConsumer",
	"PathType": "Exact Prefix ImplementationSpecific", "PolicyType": "Ingress Egress",
	"ServiceAffinity": "ClientIP None", "IPFamilyPolicy": "SingleStack PreferDualStack RequireDualStack", "IPFamily": "IPv4 IPv6",
	"MountPropagationMode": "None HostToContainer Bidirectional", "PersistentVolumeMode": "Block Filesystem",
	"StatefulSetUpdateStrategyType": "RollingUpdate OnDelete", "PersistentVolumeClaimRetentionPolicyType": "Retain Delete",
	"TerminationMessagePolicy": "File FallbackToLogsOnError", "MetricTargetType": "Utilization Value AverageValue",
	"MetricSourceType": "Resource ContainerResource Pods Object External", "PreemptionPolicy": "Never PreemptLowerPriority",
}

// needed lists, by Go type, further fields that the server requires. Fields between bars are alternatives.
var needed = map[string]string{
	"ConfigMapVolumeSource": "name", "SecretVolumeSource": "secretName", "NFSVolumeSource": "server",
	"ConfigMapEnvSource": "name", "SecretEnvSource": "name", "ConfigMapKeySelector": "name", "SecretKeySelector": "name",
	"EnvFromSource": "configMapRef|secretRef", "EnvVarSource": "fieldRef|resourceFieldRef|configMapKeyRef|secretKeyRef|fileKeyRef",
	"ExecAction": "command", "LifecycleHandler": "exec|httpGet|tcpSocket|sleep", "ObjectFieldSelector": "fieldPath",
	"TopologySpreadConstraint": "maxSkew whenUnsatisfiable", "NodeSelector": "nodeSelectorTerms",
	"WeightedPodAffinityTerm": "weight podAffinityTerm", "PreferredSchedulingTerm": "weight",
	"IngressSpec": "rules|defaultBackend", "HTTPIngressPath": "backend", "HTTPIngressRuleValue": "paths",
	"IngressBackend": "service|resource", "PolicyRule": "resources|nonResourceURLs", "MetricSpec": "type",
	"MetricTarget": "type averageUtilization|averageValue|value", "PersistentVolumeSpec": "capacity accessModes",
}

// ranges holds the least and the greatest value of numbers, by the names of their fields.
var ranges = map[string][2]int64{
	"defaultMode": {0, 0o777}, "mode": {0, 0o777}, "weight": {1, 100}, "maxSkew": {1, math.MaxInt32}, "hostPort": {0, math.MaxUint16},
	"nodePort": {0, math.MaxUint16}, "runAsUser": {0, math.MaxInt32}, "runAsGroup": {0, math.MaxInt32}, "fsGroup": {0, math.MaxInt32},
	"maxReplicas": {1, math.MaxInt32}, "averageUtilization": {1, math.MaxInt32},
}

// conflicts holds, by Go type, what tells the field that does not fit the others, and why.
var conflicts = map[string]func(fields map[string]any) (field, why string){
	"Toleration": func(t map[string]any) (string, string) {
		if exists := t["operator"] == "Exists"; exists && model.As[string](t, "value") != "" {
			return "value", "must be empty when the operator is Exists"
		} else if !exists && model.As[string](t, "key") == "" {
			return "operator", "must be Exists when there is no key"
		}
		return "", ""
	},
	"LabelSelectorRequirement": requirementValues,
	"NodeSelectorRequirement":  requirementValues,
	"SecurityContext": func(c map[string]any) (string, string) {
		if c["privileged"] == true && c["allowPrivilegeEscalation"] == false {
			return "allowPrivilegeEscalation", "may not be false in a privileged container"
		}
		return "", ""
	},
	"RollingUpdateDeployment": func(u map[string]any) (string, string) {
		if none := []any{int64(0), "0%"}; slices.Contains(none, u["maxSurge"]) && slices.Contains(none, u["maxUnavailable"]) {
			return "maxUnavailable", "may not be 0 when maxSurge is 0"
		}
		return "", ""
	},
	"KeyToPath":   func(item map[string]any) (string, string) { return relative(item, "path") },
	"VolumeMount": func(mount map[string]any) (string, string) { return relative(mount, "subPath") },
}

func requirementValues(requirement map[string]any) (field, why string) {
	takesNone := strings.Contains(model.As[string](requirement, "operator"), "Exist")
	if requirement["operator"] != nil && takesNone != (len(model.As[[]any](requirement, "values")) == 0) {
		return "values", "must be given for In and NotIn, and left out for Exists and DoesNotExist"
	}
	return "", ""
}

func relative(fields map[string]any, name string) (field, why string) {
	if text := model.As[string](fields, name); strings.HasPrefix(text, "/") || slices.Contains(strings.Split(text, "/"), "..") {
		return name, "must be a relative path, with no .."
	}
	return "", ""
}

// required reports the enforced fields that a value lacks, and the values that are not among their choices.
func (v *validator) required(at string, goType reflect.Type, value any) {
	switch goType.Kind() {
	case reflect.String:
		allowed := strings.Fields(choices[goType.Name()])
		if text, _ := value.(string); text != "" && len(allowed) > 0 && !slices.Contains(allowed, text) {
			v.invalid(field.NotSupported(field.NewPath(at), text, allowed))
		}
	case reflect.Int32, reflect.Int64:
		limits, limited := ranges[lastKey(at)]
		if number, isNumber := value.(int64); isNumber && limited && (number < limits[0] || number > limits[1]) {
			why := fmt.Sprintf("must be from %d to %d", limits[0], limits[1])
			if limits[1] == 0o777 {
				why += ", which is 0777: write a mode with its leading zero"
			}
			v.invalid(field.Invalid(field.NewPath(at), number, why))
		}
	case reflect.Pointer:
		v.required(at, goType.Elem(), value)
	case reflect.Slice:
		for i, item := range model.As[[]any](value) {
			v.required(model.Item(at, i, item), goType.Elem(), item)
		}
	case reflect.Struct:
		fields, isMap := value.(map[string]any)
		if !isMap || v.object.IsCRD() {
			return
		}
		v.together(at, goType.Name(), fields)
		for member := range goType.Fields() {
			switch name, options, _ := strings.Cut(member.Tag.Get("json"), ","); {
			case member.Anonymous && name == "":
				v.required(at, member.Type, value)
			case name == "status" || name == "metadata":
			case fields[name] != nil:
				v.required(model.Key(at, name), member.Type, fields[name])
			case options == "" && slices.Contains(enforced, name):
				v.invalid(&field.Error{Type: field.ErrorTypeRequired, Field: model.Key(at, name)})
			}
		}
	default:
	}
}

// together applies the rules that a Go type has for its fields as a whole.
func (v *validator) together(at, typeName string, fields map[string]any) {
	for need := range strings.FieldsSeq(needed[typeName]) {
		names := strings.Split(need, "|")
		if !slices.ContainsFunc(names, func(name string) bool { return fields[name] != nil && fields[name] != "" }) {
			var others string
			if len(names) > 1 {
				others = "or else " + strings.Join(names[1:], " or ")
			}
			v.invalid(field.Required(field.NewPath(model.Key(at, names[0])), others))
		}
	}
	if conflict := conflicts[typeName]; conflict != nil {
		if name, why := conflict(fields); name != "" {
			v.invalid(field.Forbidden(field.NewPath(model.Key(at, name)), why))
		}
	}
}
