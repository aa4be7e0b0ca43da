package check

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sebumi/sebumi/internal/model"
)

func (v *validator) workload(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec, claims []corev1.PersistentVolumeClaim) {
	spec := field.NewPath("spec")
	if model.At(v.object.Content(), "spec") == nil {
		v.invalid(field.Required(spec, ""))
		return
	}
	at := spec.Child("template", "metadata", "labels")
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if selector != nil && err == nil && !parsed.Matches(labels.Set(template.Labels)) {
		v.invalid(field.Invalid(at, labels.Set(template.Labels).String(), "spec.selector does not match these labels"))
	}
	if replicas := model.As[int64](v.object.Content(), "spec", "replicas"); replicas < 0 {
		v.invalid(field.Invalid(spec.Child("replicas"), replicas, "must not be negative"))
	}
	if policy := template.Spec.RestartPolicy; policy != "" && policy != corev1.RestartPolicyAlways {
		v.invalid(field.NotSupported(spec.Child("template", "spec", "restartPolicy"), policy, []string{"Always"}))
	}
	v.invalid(metavalidation.ValidateLabels(template.Labels, at)...)
	v.pod(spec.Child("template", "spec"), &template.Spec, claims)
}

func (v *validator) job(at *field.Path, template *corev1.PodTemplateSpec) {
	if policy := template.Spec.RestartPolicy; policy != corev1.RestartPolicyNever && policy != corev1.RestartPolicyOnFailure {
		v.invalid(field.NotSupported(at.Child("spec", "restartPolicy"), policy, []string{"OnFailure", "Never"}))
	}
	v.invalid(metavalidation.ValidateLabels(template.Labels, at.Child("metadata", "labels"))...)
	v.pod(at.Child("spec"), &template.Spec, nil)
}

func (v *validator) pod(at *field.Path, spec *corev1.PodSpec, claims []corev1.PersistentVolumeClaim) {
	volumes, names := map[string]bool{}, map[string]bool{}
	for i, volume := range spec.Volumes {
		at := at.Child("volumes").Index(i)
		v.unique(volumes, at.Child("name"), volume.Name)
		v.label(at.Child("name"), volume.Name)
		if countSet(volume.VolumeSource) > 1 {
			v.invalid(field.Forbidden(at, "may not have more than one type of volume"))
		}
	}
	for _, claim := range claims {
		volumes[claim.Name] = true
	}
	v.invalid(metavalidation.ValidateLabels(spec.NodeSelector, at.Child("nodeSelector"))...)
	if spec.Containers != nil && len(spec.Containers) == 0 {
		v.invalid(field.Required(at.Child("containers"), ""))
	}
	for n, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, container := range containers {
			at := at.Child([]string{"initContainers", "containers"}[n]).Index(i)
			v.unique(names, at.Child("name"), container.Name)
			v.container(at, container, volumes)
			v.probes(at, container, n == 0 && container.RestartPolicy == nil)
		}
	}
}

func (v *validator) container(at *field.Path, container corev1.Container, volumes map[string]bool) {
	v.label(at.Child("name"), container.Name)
	if container.Image == "" {
		v.invalid(field.Required(at.Child("image"), ""))
	}
	mountPaths, portNames, variables := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, mount := range container.VolumeMounts {
		at := at.Child("volumeMounts").Index(i)
		if v.unique(mountPaths, at.Child("mountPath"), mount.MountPath); !volumes[mount.Name] {
			v.invalid(field.NotFound(at.Child("name"), mount.Name))
		}
	}
	for i, port := range container.Ports {
		v.unique(portNames, at.Child("ports").Index(i).Child("name"), port.Name)
		v.port(at.Child("ports").Index(i).Child("containerPort"), port.ContainerPort)
		if why := validation.IsValidPortName(port.Name); port.Name != "" && why != nil {
			v.invalid(field.Invalid(at.Child("ports").Index(i).Child("name"), port.Name, why[0]))
		}
	}
	serverSide := appliesServerSide(v.app, v.object)
	for i, variable := range container.Env {
		if variable.Value != "" && variable.ValueFrom != nil {
			v.invalid(field.Forbidden(at.Child("env").Index(i).Child("valueFrom"), "may not be given together with `value`"))
		}
		// A server-side apply refuses two items with one key.
		if serverSide {
			v.unique(variables, at.Child("env").Index(i).Child("name"), variable.Name)
		}
	}
	v.resources(at.Child("resources"), container.Resources)
}

// appliesServerSide reports whether the deployer is known to use server-side apply.
func appliesServerSide(app *model.App, o *model.Object) bool {
	treatment := app.Policy.Treat(o.View())
	return app.Declaration != nil && !app.Policy.Helm && !treatment.ClientSide && !treatment.Replace
}

func (v *validator) resources(at *field.Path, resources corev1.ResourceRequirements) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(resources.Requests)), maps.Keys(resources.Limits))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		request, requested := resources.Requests[name]
		limit, limited := resources.Limits[name]
		at := at.Child(map[bool]string{true: "requests", false: "limits"}[requested], string(name))
		switch isExtended := strings.Contains(string(name), "/"); {
		case !isExtended && !slices.Contains(standardResources, name) && !strings.HasPrefix(string(name), "hugepages-"):
			v.invalid(field.NotSupported(at, name, standardResources))
		case limited && request.Cmp(limit) > 0:
			v.invalid(field.Invalid(at, request.String(), "must not be above the limit of "+limit.String()))
		case isExtended && requested && request.Cmp(limit) != 0 && !strings.Contains(string(name), "kubernetes.io/"):
			v.invalid(field.Invalid(at, request.String(), "a device needs a limit that equals its request"))
		}
	}
}

var standardResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

// port leaves a missing one to the check for required fields.
func (v *validator) port(at *field.Path, port int32) {
	if why := validation.IsValidPortNum(int(port)); port != 0 && why != nil {
		v.invalid(field.Invalid(at, int64(port), why[0]))
	}
}

// probes takes whether the container runs to its end before the others start.
func (v *validator) probes(at *field.Path, container corev1.Container, isInit bool) {
	for i, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		switch at := at.Child([]string{"startupProbe", "livenessProbe", "readinessProbe"}[i]); {
		case probe == nil:
		case isInit:
			v.invalid(field.Forbidden(at, "may not be given for an init container without restartPolicy: Always"))
		case countSet(probe.ProbeHandler) != 1:
			v.invalid(field.Forbidden(at, "must have exactly one of exec, httpGet, tcpSocket and grpc"))
		case i < 2 && probe.SuccessThreshold > 1:
			v.invalid(field.Invalid(at.Child("successThreshold"), int64(probe.SuccessThreshold), "must be 1"))
		}
	}
}

// countSet counts the fields of a struct that are not empty.
func countSet(union any) (count int) {
	for _, value := range reflect.ValueOf(union).Fields() {
		if !value.IsZero() {
			count++
		}
	}
	return count
}

// unique and label leave an empty name to the check for required fields.
func (v *validator) unique(seen map[string]bool, at *field.Path, name string) {
	if seen[name] && name != "" {
		v.invalid(field.Duplicate(at, name))
	}
	seen[name] = true
}

func (v *validator) label(at *field.Path, name string) {
	if why := validation.IsDNS1123Label(name); name != "" && why != nil {
		v.invalid(field.Invalid(at, name, why[0]))
	}
}
