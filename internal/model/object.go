// Package model holds the apps of one tree, their objects, and how their deployers apply them.
package model

import (
	"bytes"
	stdjson "encoding/json"
	"strings"
	"sync"

	yamlv2 "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// ID is what makes two objects the same one in a cluster. The API version is no part of it.
type ID struct {
	Group, Kind, Namespace, Name string
}

// String gives the name that findings use, such as "Deployment/web".
func (id ID) String() string { return id.Kind + "/" + id.Name }

// WithoutNamespace is the key for objects whose namespace may not be known yet.
func (id ID) WithoutNamespace() ID { return ID{Group: id.Group, Kind: id.Kind, Name: id.Name} }

// Object is one rendered Kubernetes object. It never changes, and is parsed only when someone looks inside.
type Object struct {
	ID
	Version string
	text    func() []byte
	content func() map[string]any
	// decoded is set when it is the text that costs work, and not the content.
	decoded bool
	// defines is set for a CRD that is not decoded.
	defines func() schema.GroupKind
}

// NewObject wraps a renderer's output, which is one valid YAML document.
func NewObject(apiVersion, kind, namespace, name string, text []byte) *Object {
	o := identified(apiVersion, kind, namespace, name)
	o.text = func() []byte { return text }
	o.content = sync.OnceValue(func() map[string]any {
		content, _ := decode(text)
		return content
	})
	if o.IsCRD() {
		o.defines = sync.OnceValue(func() schema.GroupKind {
			var crd struct {
				Spec struct {
					Group string
					Names struct{ Kind string }
				}
			}
			// Both fields come before the versions, in the order in which kustomize prints.
			if head, _, _ := bytes.Cut(text, []byte("\n  versions:\n")); yamlv2.Unmarshal(head, &crd) == nil &&
				crd.Spec.Group != "" && crd.Spec.Names.Kind != "" {
				return schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
			}
			_ = yamlv2.Unmarshal(text, &crd) // A field of the wrong type stays empty.
			return schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		})
	}
	return o
}

// FromContent takes over a decoded object, whose values are those of an unstructured.Unstructured.
func FromContent(content map[string]any) *Object {
	u := unstructured.Unstructured{Object: content}
	o := identified(u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName())
	o.content, o.decoded = func() map[string]any { return content }, true
	o.text = sync.OnceValue(func() []byte {
		text, _ := yaml.Marshal(content) // JSON's types always marshal.
		return text
	})
	return o
}

func identified(apiVersion, kind, namespace, name string) *Object {
	group, version, found := strings.Cut(apiVersion, "/")
	if !found {
		group, version = "", apiVersion
	}
	return &Object{ID: ID{group, kind, namespace, name}, Version: version}
}

func decode(text []byte) (content map[string]any, err error) {
	asJSON, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = json.Unmarshal(asJSON, &content)
	}
	return content, err
}

// GVK gives the object's type.
func (o *Object) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: o.Group, Version: o.Version, Kind: o.Kind}
}

// Defines gives the kind that a CRD defines. It does not decode the CRD's schemas, which are often most of a repository.
func (o *Object) Defines() schema.GroupKind {
	if o.defines != nil {
		return o.defines()
	}
	return schema.GroupKind{Group: o.Text("spec", "group"), Kind: o.Text("spec", "names", "kind")}
}

// Is reports whether the object has this group and kind.
func (o *Object) Is(group, kind string) bool { return o.Kind == kind && o.Group == group }

// YAML is the document as its renderer printed it, with a final newline and no separator.
func (o *Object) YAML() []byte { return o.text() }

// Content is the decoded object, shared by all callers: do not change it.
func (o *Object) Content() map[string]any { return o.content() }

// Unstructured returns a copy that the caller may change.
func (o *Object) Unstructured() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: runtime.DeepCopyJSON(o.Content())}
}

// View is Unstructured without the copy, for a caller that only reads.
func (o *Object) View() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: o.Content()}
}

// Decode fills a struct that has JSON tags.
func (o *Object) Decode(into any) error {
	asJSON, err := json.Marshal(o.Content())
	if err != nil {
		return err
	}
	return json.Unmarshal(asJSON, into)
}

// DecodeLeniently is Decode for a struct with no tags. A field of the wrong type keeps its zero value.
func (o *Object) DecodeLeniently(into any) {
	asJSON, _ := stdjson.Marshal(o.Content()) // JSON's types always marshal.
	_ = stdjson.Unmarshal(asJSON, into)
}

// Text returns the string at a path of keys, or "".
func (o *Object) Text(keys ...string) string {
	text, _, _ := unstructured.NestedString(o.Content(), keys...)
	return text
}

// Annotation returns one annotation, or "".
func (o *Object) Annotation(name string) string { return o.Text("metadata", "annotations", name) }

// Join prints objects as kustomize does.
func Join(objects []*Object) []byte {
	var out []byte
	for i, o := range objects {
		if i > 0 {
			out = append(out, "---\n"...)
		}
		out = append(out, o.YAML()...)
	}
	return out
}
