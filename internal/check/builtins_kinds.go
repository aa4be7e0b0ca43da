package check

// This file holds the API server's rules for the built-in kinds that have no pods.

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sebumi/sebumi/internal/model"
)

func (v *validator) service(spec *corev1.ServiceSpec) {
	at, names, numbers := field.NewPath("spec", "ports"), map[string]bool{}, map[string]bool{}
	if len(spec.Ports) == 0 && spec.ClusterIP != corev1.ClusterIPNone && spec.Type != corev1.ServiceTypeExternalName {
		v.invalid(field.Required(at, ""))
	}
	internal := spec.Type == "" || spec.Type == corev1.ServiceTypeClusterIP
	for i, port := range spec.Ports {
		at := at.Index(i)
		if v.port(at.Child("port"), port.Port); port.Name == "" && len(spec.Ports) > 1 {
			v.invalid(field.Required(at.Child("name"), "a Service with several ports must name them"))
		}
		v.label(at.Child("name"), port.Name)
		v.unique(names, at.Child("name"), port.Name)
		v.unique(numbers, at.Child("port"), fmt.Sprint(port.Port, "/", cmp.Or(port.Protocol, corev1.ProtocolTCP)))
		if name := port.TargetPort.StrVal; name != "" && validation.IsValidPortName(name) != nil {
			v.invalid(field.Invalid(at.Child("targetPort"), name, "must be a port's name, or a number without quotes"))
		}
		if port.NodePort != 0 && internal {
			v.invalid(field.Forbidden(at.Child("nodePort"), "may not be used when the type is ClusterIP"))
		} else if port.NodePort != 0 && (port.NodePort < firstNodePort || port.NodePort > lastNodePort) && !v.revision.hasOtherNodePorts() {
			v.invalid(field.Invalid(at.Child("nodePort"), int64(port.NodePort), "must be from 30000 to 32767, unless the cluster widens that"))
		}
	}
	if spec.ExternalTrafficPolicy != "" && internal && len(spec.ExternalIPs) == 0 {
		v.invalid(field.Forbidden(field.NewPath("spec", "externalTrafficPolicy"),
			"may only be set for a Service that is reached from outside"))
	}
}

const firstNodePort, lastNodePort = 30000, 32767

var nodePortField = regexp.MustCompile(`nodePort: *(\d+)`)

// hasOtherNodePorts reports whether the repository shows that its clusters have a range of their own.
func (r *revision) hasOtherNodePorts() bool {
	base := r.checker.base
	return len(r.filesWith("node-port-range")) > 0 || slices.ContainsFunc(base.filesWith("nodePort"), func(file string) bool {
		text, _ := base.Tree.ReadFile(file) // It has just been read.
		return slices.ContainsFunc(nodePortField.FindAllSubmatch(text, -1), func(match [][]byte) bool {
			port, _ := strconv.Atoi(string(match[1]))
			return port != 0 && (port < firstNodePort || port > lastNodePort)
		})
	})
}

func (v *validator) ingress(spec *networkingv1.IngressSpec) {
	for i, rule := range spec.Rules {
		at := field.NewPath("spec", "rules").Index(i)
		if why := validation.IsDNS1123Subdomain(strings.TrimPrefix(rule.Host, "*.")); rule.Host != "" && why != nil {
			v.invalid(field.Invalid(at.Child("host"), rule.Host, "must be a domain name in lower case, with no scheme, port or path"))
		}
		for j, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			at := at.Child("http", "paths").Index(j)
			if path.PathType == nil {
				v.invalid(field.Required(at.Child("pathType"), ""))
			} else if path.Path != "" && path.Path[0] != '/' {
				v.invalid(field.Invalid(at.Child("path"), path.Path, "must start with a slash"))
			}
			if service := path.Backend.Service; service != nil && countSet(service.Port) != 1 {
				v.invalid(field.Forbidden(at.Child("backend", "service", "port"), "must have either a name or a number"))
			}
		}
	}
}

// addressRanges checks the CIDRs of a NetworkPolicy.
func (v *validator) addressRanges() {
	model.Walk("", v.object.Content(), func(at string, value any) bool {
		if text, _ := value.(string); strings.Contains(at, ".ipBlock.") && text != "" {
			if _, _, err := net.ParseCIDR(text); err != nil {
				v.invalid(field.Invalid(field.NewPath(at), text, "must be a range such as 10.0.0.0/8, or 10.1.2.3/32 for one address"))
			}
		}
		return true
	})
}

func (v *validator) claim(at *field.Path, spec *corev1.PersistentVolumeClaimSpec) {
	if len(spec.AccessModes) == 0 {
		v.invalid(field.Required(at.Child("accessModes"), ""))
	}
	if spec.Resources.Requests.Storage().IsZero() {
		v.invalid(field.Required(at.Child("resources", "requests", "storage"), ""))
	}
}

// data checks the keys and the size of a ConfigMap or a Secret.
func (v *validator) data() {
	size, files := 0, filesIn(v.object)
	maps.DeleteFunc(files, func(_ string, file embeddedFile) bool { return file.what != "" })
	for _, at := range slices.Sorted(maps.Keys(files)) {
		size += len(files[at].text)
		if why := validation.IsConfigMapKey(files[at].key); why != nil && !isVariable(v.app, files[at].key) {
			v.invalid(field.Invalid(field.NewPath(at), files[at].key, why[0]))
		}
	}
	if size > corev1.MaxSecretSize {
		v.invalid(field.TooLong(field.NewPath("data"), "", corev1.MaxSecretSize))
	}
}

// secretKeys are those that a type of Secret must have.
var secretKeys = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS: {corev1.TLSCertKey, corev1.TLSPrivateKeyKey}, corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	corev1.SecretTypeSSHAuth: {corev1.SSHAuthPrivateKey},
}

// secret passes over one with no data, which may be there only to label a Secret that a controller makes.
func (v *validator) secret(secret *corev1.Secret) {
	for _, key := range secretKeys[secret.Type] {
		_, inData := secret.Data[key]
		if _, inText := secret.StringData[key]; !inData && !inText && len(secret.Data)+len(secret.StringData) > 0 {
			v.invalid(field.Required(field.NewPath(model.Key("data", key)), "for the type "+string(secret.Type)))
		}
	}
}

func (v *validator) volume(spec *corev1.PersistentVolumeSpec) {
	if countSet(spec.PersistentVolumeSource) != 1 {
		v.invalid(field.Required(field.NewPath("spec"), "exactly one type of volume"))
	}
	if spec.Local != nil && spec.NodeAffinity == nil {
		v.invalid(field.Required(field.NewPath("spec", "nodeAffinity"), "for a local volume"))
	}
}

func (v *validator) binding(role rbacv1.RoleRef, subjects []rbacv1.Subject, roleKinds ...string) {
	among := func(at *field.Path, value string, allowed ...string) {
		if value != "" && !slices.Contains(allowed, value) {
			v.invalid(field.NotSupported(at, value, allowed))
		}
	}
	among(field.NewPath("roleRef", "kind"), role.Kind, roleKinds...)
	among(field.NewPath("roleRef", "apiGroup"), role.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		at := field.NewPath("subjects").Index(i)
		among(at.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
		if subject.Kind != rbacv1.ServiceAccountKind {
			among(at.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName)
			continue
		}
		among(at.Child("apiGroup"), subject.APIGroup, "")
		// An overlay that is not known may yet give it one.
		if subject.Namespace == "" && v.object.Kind == "ClusterRoleBinding" && v.app.Declaration != nil {
			v.invalid(field.Required(at.Child("namespace"), ""))
		}
	}
}

func (v *validator) policyRules(rules []rbacv1.PolicyRule) {
	for i, rule := range rules {
		if len(rule.NonResourceURLs) == 0 && len(rule.APIGroups) == 0 {
			v.invalid(field.Required(field.NewPath("rules").Index(i).Child("apiGroups"), `write "" for the core group`))
		}
	}
}
