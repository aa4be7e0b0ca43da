package check

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strict "sigs.k8s.io/json"
)

var typeError = regexp.MustCompile(`cannot unmarshal (.+) into Go struct field \w*\.(\S+) of type (\S+)`)

// decode returns nil for an object that the server cannot decode. whole is unset if it took leaving the unsure values out.
func (p *problems) decode() (typed runtime.Object, whole bool) {
	typed, err := scheme().New(p.object.GVK())
	if err != nil {
		if _, gone := forgotten[typeName(p.object)]; !gone {
			p.invalid(field.Invalid(field.NewPath("kind"), p.object.Kind, "Kubernetes has no "+typeName(p.object)))
		}
		return nil, false
	}
	if err = p.decodeInto(typed, p.object.Content()); err == nil {
		return typed, true
	}
	// The decoder stops at the first fault, and often does not say where that is.
	if err = p.decodeInto(typed, p.withoutUnsure(p.object.Unstructured().Object)); err == nil {
		return typed, false
	}
	problem := &field.Error{Type: field.ErrorTypeTypeInvalid, BadValue: field.OmitValueType{}, Detail: err.Error()}
	if match := typeError.FindStringSubmatch(err.Error()); match != nil {
		// The decoder names the Go types that a struct embeds, which are no part of a path.
		steps := slices.DeleteFunc(strings.Split(match[2], "."), func(step string) bool { return step == "" || step[0] < 'a' })
		problem.Field, problem.Detail = strings.Join(steps, "."), "got "+match[1]+", want "+match[3]
	}
	p.refused(problem)
	return nil, false
}

func (p *problems) decodeInto(typed runtime.Object, content any) error {
	text, _ := json.Marshal(content) // It came from JSON.
	unknown, err := strict.UnmarshalStrict(text, typed, strict.DisallowUnknownFields)
	for _, err := range unknown {
		if at, ok := errors.AsType[strict.FieldError](err); ok {
			p.unknown(at.FieldPath())
		}
	}
	return err
}

// withoutUnsure puts null, which fits any type, in the place of each unsure value.
func (p *problems) withoutUnsure(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = p.withoutUnsure(child)
		}
	case []any:
		for i, item := range value {
			value[i] = p.withoutUnsure(item)
		}
	case string:
		if p.unsure(value) {
			return nil
		}
	}
	return value
}
