package check

import (
	"context"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/pipelines/report"
)

// hasGoType holds for the built-in kinds but APIService, whose type is in a module that we do not use.
func hasGoType(o *model.Object) bool { return scheme().IsGroupRegistered(o.Group) }

// invalidBuiltins decodes each object as the API server does. The server's own validators are not published
// as a library, so beyond types and fields it checks only the rules that people break most.
func invalidBuiltins(ctx context.Context, r *revision, app *model.App) (found []finding) {
	for _, o := range app.Objects {
		// A large CRD takes long to validate, and one that does not change is not the change's fault.
		if !hasGoType(o) || o.IsCRD() && r.checker.changed[appObject{app, o}] == nil || !r.reachesServer(app, o) {
			continue
		}
		v := &validator{revision: r, app: app, object: o}
		typed, complete := v.decode()
		if typed != nil {
			v.required("", reflect.TypeOf(typed), o.Content())
		}
		if complete {
			v.builtIn(ctx, typed)
		} else if typed != nil {
			why := o.String() + " was checked only for its fields and their types: a variable stands where no text can"
			r.notValidated(app, o, report.Static, report.Skip{What: app.Name, Why: why, Reason: report.ReasonPlaceholder})
		}
		found = append(found, v.found...)
	}
	return found
}

// longestCronJobName leaves room for the suffix of its Jobs.
const longestCronJobName = 52

func isPathSegment(name string, _ bool) []string { return content.IsPathSegmentName(name) }

func (v *validator) builtIn(ctx context.Context, typed runtime.Object) {
	spec := field.NewPath("spec")
	name := validation.NameIsDNSSubdomain
	switch o := typed.(type) {
	case *appsv1.Deployment:
		v.workload(o.Spec.Selector, &o.Spec.Template, nil)
		if strategy := o.Spec.Strategy; strategy.Type == appsv1.RecreateDeploymentStrategyType && strategy.RollingUpdate != nil {
			v.invalid(field.Forbidden(spec.Child("strategy", "rollingUpdate"), "may not be given when the type is Recreate"))
		}
	case *appsv1.DaemonSet:
		v.workload(o.Spec.Selector, &o.Spec.Template, nil)
	case *appsv1.StatefulSet:
		v.workload(o.Spec.Selector, &o.Spec.Template, o.Spec.VolumeClaimTemplates)
		for i, claim := range o.Spec.VolumeClaimTemplates {
			v.claim(spec.Child("volumeClaimTemplates").Index(i).Child("spec"), &claim.Spec)
		}
	case *batchv1.Job:
		v.job(spec.Child("template"), &o.Spec.Template)
	case *batchv1.CronJob:
		v.job(spec.Child("jobTemplate", "spec", "template"), &o.Spec.JobTemplate.Spec.Template)
		if len(o.Name) > longestCronJobName {
			v.invalid(field.TooLong(field.NewPath("metadata", "name"), o.Name, longestCronJobName))
		}
	case *corev1.Pod:
		v.pod(spec, &o.Spec, nil)
	case *corev1.Service:
		name = validation.NameIsDNSLabel
		v.service(&o.Spec)
	case *corev1.Namespace:
		name = validation.NameIsDNSLabel
	case *corev1.ConfigMap:
		v.data()
	case *corev1.Secret:
		v.data()
		v.secret(o)
	case *corev1.PersistentVolume:
		v.volume(&o.Spec)
	case *rbacv1.RoleBinding:
		name = isPathSegment
		v.binding(o.RoleRef, o.Subjects, "Role", "ClusterRole")
	case *rbacv1.ClusterRoleBinding:
		name = isPathSegment
		v.binding(o.RoleRef, o.Subjects, "ClusterRole")
	case *corev1.ServiceAccount:
	case *corev1.PersistentVolumeClaim:
		v.claim(spec, &o.Spec)
	case *networkingv1.Ingress:
		v.ingress(&o.Spec)
	case *networkingv1.NetworkPolicy:
		v.addressRanges()
	case *policyv1.PodDisruptionBudget:
		if name = isPathSegment; o.Spec.MinAvailable != nil && o.Spec.MaxUnavailable != nil {
			v.invalid(field.Forbidden(spec.Child("maxUnavailable"), "may not be given together with minAvailable"))
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		if o.Spec.MinReplicas != nil && o.Spec.MaxReplicas > 0 && *o.Spec.MinReplicas > o.Spec.MaxReplicas {
			v.invalid(field.Invalid(spec.Child("maxReplicas"), int64(o.Spec.MaxReplicas), "must not be below minReplicas"))
		}
	case *rbacv1.Role:
		name = isPathSegment
		v.policyRules(o.Rules)
	case *rbacv1.ClusterRole:
		name = isPathSegment
		v.policyRules(o.Rules)
	case *apiextensionsv1.CustomResourceDefinition:
		v.crd(ctx, o)
	default:
		name = isPathSegment
	}
	if meta, ok := typed.(metav1.Object); ok {
		v.metadata(meta, name)
	}
}
