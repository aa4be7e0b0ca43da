package check

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
)

// unservable reports an object of no known type if no CRD can define that type, or if it is a misspelt built-in one.
func (v *validator) unservable() bool {
	o, why := v.object, ""
	switch meant := misspeltBuiltIn(o.Group, o.Kind); {
	case meant != "":
		why = "the built-in " + o.Kind + " is in " + meant
	case !strings.Contains(o.Group, ".") || validation.IsDNS1123Subdomain(o.Group) != nil:
		why = "the group of a custom resource is a domain name in lower case, with at least one dot"
	case validation.IsDNS1035Label(o.Version) != nil || validation.IsDNS1035Label(strings.ToLower(o.Kind)) != nil:
		why = "a version and a kind are made of letters, digits and hyphens, and a version is in lower case"
	case o.Group == "apiregistration.k8s.io" && typeName(o) != "apiregistration.k8s.io/v1 APIService" && lifeOf(o).removed == 0:
		why = "this group has only v1 APIService"
	default:
		return false
	}
	f := errorAt("invalid-object", o, "apiVersion", "no cluster serves %s: %s", typeName(o), why)
	v.found = append(v.found, f.withFix("correct the apiVersion and the kind"))
	return true
}

// misspeltBuiltIn returns the apiVersion of the built-in kind of this name, if group looks like a slip for its group.
func misspeltBuiltIn(group, kind string) string {
	for _, version := range scheme().PrioritizedVersionsAllGroups() {
		if version.Version != "v1" && version.Version != "v2" || !scheme().Recognizes(version.WithKind(kind)) {
			continue
		}
		// As with rbac.k8s.io for rbac.authorization.k8s.io, or apps.k8s.io for apps.
		labels := strings.Split(version.Group+".k8s.io", ".")
		partOfIt := !slices.ContainsFunc(strings.Split(group, "."), func(label string) bool { return !slices.Contains(labels, label) })
		if partOfIt || prose.Near(group, version.Group) {
			return version.String()
		}
	}
	return ""
}

// neverCustom are the core kinds that no operator is known to copy field for field.
var neverCustom = []string{"Namespace", "ConfigMap", "Secret", "ServiceAccount", "PersistentVolume", "PersistentVolumeClaim"}

// isCoreButForItsGroup reports whether an object has the kind and the fields of a core one.
func isCoreButForItsGroup(o *model.Object) bool {
	typed, err := scheme().New(gvk{Version: "v1", Kind: o.Kind})
	return err == nil && slices.Contains(neverCustom, o.Kind) && yaml.UnmarshalStrict(o.YAML(), typed) == nil
}

var usualVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

// misspeltType reports a new type that is a slip for one which the cluster is known to have.
func (v *validator) misspeltType(ctx context.Context) bool {
	o, c := v.object, v.revision.checker
	if v.revision != c.head || c.changed[appObject{v.app, o}] == nil {
		return false
	}
	known := c.knownTypes(ctx, v.app, o)
	if _, isKnown := known[o.GVK()]; isKnown {
		return false
	}
	if isCoreButForItsGroup(o) {
		f := errorAt("invalid-object", o, "apiVersion", "no CRD is known for %s, and it has the fields of v1 %s", typeName(o), o.Kind)
		v.found = append(v.found, f.withFix("correct the apiVersion"))
		return true
	}
	for _, other := range slices.SortedFunc(maps.Keys(known), func(a, b gvk) int { return strings.Compare(a.String(), b.String()) }) {
		sameGroup, sameKind := other.Group == o.Group, other.Kind == o.Kind
		// An operator's kinds can be near each other, as VMAgent and VLAgent are, so only its CRDs can rule one out.
		nearKind := strings.EqualFold(other.Kind, o.Kind) || known[other] && prose.Near(other.Kind, o.Kind)
		if sameKind && prose.NearName(other.Group, o.Group) || sameGroup && !sameKind && nearKind ||
			sameGroup && sameKind && usualVersion.MatchString(other.Version) && !usualVersion.MatchString(o.Version) {
			const message = "no CRD is known for %s, but the cluster has %s %s"
			f := errorAt("invalid-object", o, "apiVersion", message, typeName(o), other.GroupVersion(), other.Kind)
			v.found = append(v.found, f.withFix("correct the apiVersion and the kind"))
			return true
		}
	}
	return false
}

type gvk = schema.GroupVersionKind

// knownTypes lists the custom types, related to o's, of the base's objects and of the head's CRDs. It is true for those of a CRD.
func (c *checker) knownTypes(ctx context.Context, app *model.App, o *model.Object) map[gvk]bool {
	return c.types.Value([2]string{app.Cluster, typeName(o)}, func() map[gvk]bool {
		known := map[gvk]bool{}
		apps := slices.Concat(c.base.mentioning(ctx, app, o.Kind), c.base.mentioning(ctx, app, o.Group))
		for _, affected := range c.Change.Apps {
			if affected.Base != nil && affected.Base.MayRunBeside(app) {
				apps = append(apps, affected.Base)
			}
		}
		for _, other := range apps {
			for _, old := range other.Objects {
				known[old.GVK()] = false
			}
		}
		downloaded := c.head.Rendered(ctx, c.head.downloading(app)...)
		for _, other := range slices.Concat(c.head.mentioning(ctx, app, "CustomResourceDefinition"), downloaded) {
			for kind, crd := range c.head.crdsOf(other) {
				if kind.Group == o.Group || kind.Kind == o.Kind {
					for _, version := range versionsOf(crd, "served") {
						known[kind.WithVersion(version)] = true
					}
				}
			}
		}
		return known
	})
}
