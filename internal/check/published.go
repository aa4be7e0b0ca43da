package check

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
	"github.com/sebumi/sebumi/pipelines/report"
)

// mostPeers bounds the objects of the base that are held against a published schema, to see whether it is out of date.
const mostPeers = 20

// withoutCRD validates an object whose CRD the repository lacks: with its deployer's own types, with a published schema,
// or else only its metadata.
func (v *validator) withoutCRD(ctx context.Context) {
	o, r := v.object, v.revision
	if v.unservable() {
		return
	}
	compiled := func(crd *model.Object) *versionSchema {
		version := crdVersion{crd, o.Version}
		return r.schemas.Value(version, version.compile)
	}
	own := compiled(r.checker.deployersCRD(o))
	if own != nil {
		if v.against(ctx, own); len(v.found) > 0 {
			return
		}
	}
	// Each request tells the catalog of a kind, so none is made for objects that the change leaves alone.
	if r.checker.changed[appObject{v.app, o}] == nil && !r.checker.Change.All {
		if own == nil && r.checker.affected[v.app.Name] != nil {
			v.customMetadata(o.Unstructured().Object)
		}
		return
	}
	crd, err := r.checker.published.CRD(ctx, o.Group, o.Version, o.Kind)
	if schema := compiled(crd); schema != nil {
		v.published = schema.structure
		v.against(ctx, schema)
		// A deployer's types know its fields, and the catalog adds which of them are required.
		v.found = slices.DeleteFunc(v.found, func(f finding) bool { return own != nil && f.Rule == "unknown-field" })
		v.excuseByPeers(ctx, schema)
		return
	}
	if own != nil {
		return
	}
	if v.misspeltType(ctx) {
		return
	}
	v.customMetadata(o.Unstructured().Object)
	why := "not validated: no schema is known; add its CRD under render.crds in sebumi.yaml"
	if err != nil && !errors.Is(err, fault.ErrOffline) {
		why += " (" + err.Error() + ")"
	}
	r.notValidated(v.app, o, "", report.Skip{What: typeName(o), Why: why, Reason: report.ReasonNoSchema})
}

// excuseByPeers drops what a published schema also holds against other objects of the base. The cluster has taken those,
// so its operator differs from the schema.
func (v *validator) excuseByPeers(ctx context.Context, schema *versionSchema) {
	c, tried := v.revision.checker, 0
	if len(v.found) == 0 || v.revision != c.head {
		return
	}
	complaint := func(f finding) [3]string { return [3]string{f.Rule, listIndex.ReplaceAllString(f.Field, ""), f.detail} }
	accepted := map[[3]string]bool{}
	for _, app := range c.base.mentioning(ctx, v.app, v.object.Kind) {
		for _, o := range app.Objects {
			if o.GVK() != v.object.GVK() || o.Name == v.object.Name || tried == mostPeers {
				continue
			}
			tried++
			peer := &validator{revision: c.base, app: app, object: o, published: v.published}
			peer.against(ctx, schema)
			for _, f := range peer.found {
				accepted[complaint(f)] = true
			}
		}
	}
	v.found = slices.DeleteFunc(v.found, func(f finding) bool { return accepted[complaint(f)] })
}

// unknownInPublished words a field that a published schema lacks. The operator may be newer than that schema,
// so it is an error only if it looks like a slip for a known field.
func (v *validator) unknownInPublished(at string) finding {
	steps := strings.Split(listIndex.ReplaceAllString(at, ""), ".")
	name, parent, above := steps[len(steps)-1], v.published, &structural.Structural{}
	for _, step := range steps[:len(steps)-1] {
		parent, above = schemaOfField(parent, step), parent
	}
	f := errorAt("unknown-field", v.object, named(v.object, at), "the published schema of %s has no field %s", typeName(v.object), at)
	known := slices.Sorted(maps.Keys(parent.Properties))
	if meant := prose.Meant(name, known); meant != "" {
		f.Message += "; did you mean " + meant + "?"
		return f.withFix("correct its name")
	}
	// A newer operator may well add a switch or a name in one more place.
	isCommon := slices.Contains([]string{"enabled", "name", "namespace", "labels", "annotations", "type"}, name) && len(steps) > 1
	if _, isAbove := above.Properties[name]; isAbove && !isCommon {
		f.Message += ", but it has " + name + " beside " + steps[len(steps)-2]
		return f.withFix("indent it less")
	}
	for _, inner := range known {
		if _, isBelow := schemaOfField(parent, inner).Properties[name]; isBelow && !isCommon {
			f.Message += ", but it has " + strings.Join(append(steps[:len(steps)-1], inner, name), ".")
			return f.withFix("indent it, so that it is under " + inner)
		}
	}
	return f.asWarning().withFix("correct its name or its indentation, unless the operator is newer than the schema")
}

// schemaOfField goes through lists and maps. It gives an empty schema for an unknown field.
func schemaOfField(parent *structural.Structural, name string) *structural.Structural {
	field, known := parent.Properties[name]
	child := &field
	if !known && parent.AdditionalProperties != nil && parent.AdditionalProperties.Structural != nil {
		child = parent.AdditionalProperties.Structural
	}
	for child.Items != nil {
		child = child.Items
	}
	return child
}
