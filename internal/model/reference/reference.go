// Package reference finds what the objects of a cluster need of each other. A row of its table describes each kind of reference.
package reference

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sebumi/sebumi/internal/model"
)

// Reference is one object's need for another.
type Reference struct {
	App   *model.App
	From  *model.Object
	Field string
	Row   *Row
	// To is the target's identity in the cluster, without its API group, which references seldom spell out.
	// It has no name if the target is chosen by Selector, and no namespace if any will do.
	To       model.ID
	Selector labels.Selector
	// Parts are those that the target must have.
	Parts []Part
	// Permits is set in the need for a ReferenceGrant, and is the reference that it must allow.
	Permits *Reference
}

// Part is something within a target that a reference can name.
type Part struct {
	Kind PartKind
	Name string
}

// PartKind completes the sentence "the target has no ...".
type PartKind string

// The kinds of part.
const (
	Key            PartKind = "key"
	Port           PartKind = "port"
	portNumber     PartKind = "port with the number"
	listener       PartKind = "listener"
	subset         PartKind = "subset"
	routeNamespace PartKind = "listener for routes of the namespace"
	grantedName    PartKind = "grant for"
)

// SameTarget reports whether two references name or select the same thing, whatever parts of it they need.
func (r Reference) SameTarget(other Reference) bool {
	return r.To == other.To && fmt.Sprint(r.Selector) == fmt.Sprint(other.Selector)
}

// Missing lists the parts of the reference that none of its targets has.
func (r Reference) Missing(targets []Target) []Part {
	return slices.DeleteFunc(slices.Clone(r.Parts), func(part Part) bool {
		return slices.ContainsFunc(targets, func(t Target) bool { return t.Has(part) })
	})
}

// Of lists the references of one of app's objects. It leaves out optional ones, names that are not known yet,
// and objects that every cluster has.
func (g *Graph) Of(app *model.App, o *model.Object) (found []Reference) {
	read := func(rows []*Row, at string, content map[string]any) {
		for _, row := range rows {
			visit(at, content, row.Field, func(field string, holder, value any) {
				ref := Reference{App: app, From: o, Field: strings.TrimSuffix(field, ".name"), Row: row}
				found = append(found, ref.complete(holder, value)...)
			})
		}
	}
	if rows := slices.Concat(g.rows[o.Kind], g.rows[o.Kind+"."+o.Group]); len(rows) > 0 && o.Kind != "Pod" {
		read(rows, "", o.Content())
	}
	for _, template := range o.PodTemplates() {
		read(g.rows["Pod"], template.Field, template.Content)
	}
	if o.Namespace != "" && !model.IsBuiltIn(o.Group) && !o.DeclaresApps() && bytes.Contains(o.YAML(), []byte("KeyRef")) {
		model.Walk("spec", o.Content()["spec"], func(field string, value any) bool {
			at, key := field[:max(strings.LastIndex(field, "."), 0)], field[strings.LastIndex(field, ".")+1:]
			isRead := func(other Reference) bool { return other.Field == field }
			if row := keyRows[key]; row != nil && strings.HasSuffix(at, "valueFrom") && !slices.ContainsFunc(found, isRead) {
				read([]*Row{row}, at, map[string]any{key: value})
			}
			return true
		})
	}
	return slices.DeleteFunc(append(found, addresses(app, o)...), func(ref Reference) bool { return isEverywhere(ref.To) })
}

// complete fills in a reference from the value of its row's field, and the mapping that holds that.
func (r Reference) complete(holder, value any) []Reference {
	kinds := strings.Fields(r.Row.To)
	kind, namespace := kinds[0], r.From.Namespace
	if strings.HasSuffix(r.Row.Field, ".name") {
		kind, namespace = cmp.Or(model.As[string](holder, "kind"), kind), cmp.Or(model.As[string](holder, "namespace"), namespace)
	}
	r.To = place(r.App, kind, namespace, model.As[string](value))
	for _, part := range []Part{{Key, r.Row.Key}, {Port, r.Row.Port}, {listener, r.Row.Listener}} {
		for _, name := range textsAt(holder, part.Name) {
			if name != "" && !isVariable(name) {
				r.Parts = append(r.Parts, Part{part.Kind, name})
			}
		}
	}
	if r.Row.Selects {
		r.Selector = selectorOf(value)
		// Prometheus' monitors may look beyond their own namespace.
		if names := textsAt(holder, "namespaceSelector.matchNames"); len(names) == 1 {
			r.To.Namespace = names[0]
		} else if len(names) > 1 || model.As[bool](holder, "namespaceSelector", "any") {
			r.To.Namespace = ""
		}
	}
	if r.Row.AnyNamespace {
		r.To.Namespace = ""
	}
	unknown := r.To.Name == "" && r.Selector == nil || isVariable(fmt.Sprint(r.To.Namespace, r.To.Name, r.Selector))
	switch {
	case unknown || model.As[bool](holder, "optional") || !slices.Contains(kinds, kind):
		return nil
	case r.Row.Refine != nil:
		return r.Row.Refine(r, holder)
	}
	return []Reference{r}
}

// place gives an identity as Reference.To has it. Custom kinds are taken to follow Kubernetes' own naming of cluster-scoped ones.
func place(app *model.App, kind, namespace, name string) model.ID {
	return app.Place(model.ID{Kind: kind, Namespace: namespace, Name: name})
}

// isVariable reports whether something else will decide a name. Traefik marks the names of its other providers with "@".
func isVariable(name string) bool {
	return strings.Contains(name, model.Placeholder) || strings.ContainsAny(name, "${@")
}

// isEverywhere reports whether Kubernetes or OpenShift makes an object by itself.
func isEverywhere(id model.ID) bool {
	return strings.HasPrefix(id.Name, "system:") || slices.Contains([]string{
		"ServiceAccount/default", "ConfigMap/kube-root-ca.crt", "ConfigMap/openshift-service-ca.crt", "Service/kubernetes",
		"ClusterRole/cluster-admin", "ClusterRole/admin", "ClusterRole/edit", "ClusterRole/view",
		"Role/extension-apiserver-authentication-reader", "PriorityClass/system-node-critical",
		"PriorityClass/system-cluster-critical",
	}, id.String())
}

// controllerLabels are put on pods by their controllers, so no template has them.
var controllerLabels = []string{
	"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "rollouts-pod-template-hash", "job-name",
	"batch.kubernetes.io/job-name",
}

// selectorOf reads a LabelSelector, or a plain map of labels. It returns nil for one that is empty or invalid.
func selectorOf(value any) labels.Selector {
	written := metav1.LabelSelector{MatchLabels: labelSet(value)}
	if model.At(value, "matchLabels") != nil || model.At(value, "matchExpressions") != nil {
		written = metav1.LabelSelector{}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(model.As[map[string]any](value), &written) != nil {
			return nil
		}
	}
	for _, label := range controllerLabels {
		delete(written.MatchLabels, label)
	}
	if selector, err := metav1.LabelSelectorAsSelector(&written); err == nil && !selector.Empty() {
		return selector
	}
	return nil
}

// annotations starts a path whose rest is one key, dots and all.
const annotations = "metadata.annotations."

// visit calls found for each value at a row's path, with its field and the mapping that holds it.
func visit(at string, holder any, path string, found func(field string, holder, value any)) {
	step, rest, _ := strings.Cut(path, ".")
	if strings.HasSuffix(at+".", annotations) {
		step, rest = path, ""
	}
	enter := func(field string, value any) {
		if rest != "" {
			visit(field, value, rest, found)
		} else {
			found(field, holder, value)
		}
	}
	for key := range strings.SplitSeq(step, "|") {
		switch value := model.At(holder, key).(type) {
		case nil:
		case []any:
			for i, item := range value {
				enter(model.Item(model.Key(at, key), i, item), item)
			}
		default:
			enter(model.Key(at, key), value)
		}
	}
}

// textsAt lists the values at a path, as text.
func textsAt(holder any, path string) (texts []string) {
	visit("", holder, path, func(_ string, _, value any) { texts = append(texts, text(value)) })
	return texts
}

func text(value any) string { return fmt.Sprint(value) }

func labelSet(value any) labels.Set {
	set := labels.Set{}
	for key, value := range model.As[map[string]any](value) {
		set[key] = text(value)
	}
	return set
}
