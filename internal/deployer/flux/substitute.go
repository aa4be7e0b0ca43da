package flux

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fluxcd/pkg/envsubst"
	"github.com/fluxcd/pkg/envsubst/parse"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/model"
)

const substituteKey = kustomizeGroup + "/substitute"

const (
	// MaxSubstituted is how much text variables may add to one object. The API server takes none above 3 MiB.
	MaxSubstituted = 16 << 20
	// MaxReferences is how many variables one object may mention. The parser recurses for each.
	MaxReferences = 100_000
)

type postBuild struct {
	Substitute     map[string]string `json:"substitute"`
	SubstituteFrom []struct {
		reference
		Optional bool `json:"optional"`
	} `json:"substituteFrom"`
	Strategy string `json:"substituteStrategy"`
}

// variables are those of one Kustomization. Nil means that it substitutes nothing.
type variables struct {
	values map[string]string
	// outside names the ConfigMaps and Secrets that the repository does not hold. Any variable may come from them.
	outside []string
}

func (p *planner) variables(spec *postBuild) *variables {
	if spec == nil {
		return nil
	}
	v := &variables{values: map[string]string{}}
	for _, from := range spec.SubstituteFrom {
		data := p.data(from.reference)
		if data == nil {
			v.outside = append(v.outside, from.String())
			data = p.tools.Config.Render.Variables
		}
		maps.Copy(v.values, data)
	}
	maps.Copy(v.values, spec.Substitute)
	if len(v.values)+len(v.outside) == 0 && spec.Strategy != "Always" {
		return nil
	}
	return v
}

var variableName = regexp.MustCompile(`^[_[:alpha:]][_[:alnum:]]*$`)

var substituted = cache.NewRecent[[]*model.Object]()

// substitute works on the object's text, as Flux does, so an unquoted value can change type.
// It adds to output the variables that have no value, and gives a placeholder its note once.
func (v *variables) substitute(o *model.Object, output *model.Output, noted map[string]bool) (*model.Object, error) {
	has := func(word string) bool { return bytes.Contains(o.YAML(), []byte(word)) }
	if v == nil || !has("$") ||
		has(substituteKey) && (o.Annotation(substituteKey) == "disabled" || o.Text("metadata", "labels", substituteKey) == "disabled") {
		return o, nil
	}
	for name := range v.values {
		if !variableName.MatchString(name) {
			return nil, fmt.Errorf("%q is not a valid name for a variable", name)
		}
	}
	if !has("${") && !has("$$") {
		return o, nil
	}
	text, missing, err := v.execute(string(o.YAML()))
	if err != nil {
		return nil, err
	}
	objects, err := substituted.Get([]byte(text), func() ([]*model.Object, error) {
		// A CRD is slow to parse, and nearly always has such signs only in its descriptions.
		if o.IsCRD() && !strings.Contains(o.Name, "$") && !slices.ContainsFunc(variableUse.FindAllSubmatch(o.YAML(), -1), v.has) {
			return []*model.Object{model.NewObject(o.GVK().GroupVersion().String(), o.Kind, o.Namespace, o.Name, []byte(text))}, nil
		}
		return model.Parse("its text", []byte(text))
	})
	if err != nil || len(objects) != 1 {
		return nil, errors.Join(errors.New("the result is not one valid object"), err)
	}
	ofScripts := sync.OnceValue(func() map[string]bool { return scriptVariables(o) })
	for _, name := range missing {
		note := fmt.Sprintf("${%s} is a placeholder: it may come from %s, outside the repository", name,
			strings.Join(v.outside, " or "))
		if inScript := !o.IsCRD() && ofScripts()[name]; len(v.outside) == 0 || inScript {
			output.Undefined = append(output.Undefined, model.Variable{Name: name, Object: objects[0].ID, InScript: inScript})
		} else if !noted[name] {
			noted[name] = true
			output.Unresolved = append(output.Unresolved, note)
		}
	}
	return objects[0], nil
}

// has reports whether a match of variableUse has a value.
func (v *variables) has(use [][]byte) bool { return v.values[string(use[1])] != "" }

var (
	shellAssignment = regexp.MustCompile(`(?m)(?:^\s*|; *)(?:(?:export +|local +)?(\w+)=([^;\n]*)|for +(\w+) +in\b)`)
	variableUse     = regexp.MustCompile(`\$\{(\w+)`)
)

// scriptVariables lists the variables that a shell script in an object gives a value, and then uses.
// They are meant for the shell, even if Flux could get one of that name from outside the repository.
func scriptVariables(o *model.Object) map[string]bool {
	found := map[string]bool{}
	model.Walk("", o.Content(), func(_ string, value any) bool {
		text, _ := value.(string)
		if !strings.Contains(text, "${") {
			return true
		}
		own := map[string]bool{}
		for _, match := range slices.Backward(shellAssignment.FindAllStringSubmatch(text, -1)) {
			// The first assignment decides. NAME=${NAME} hands Flux's value to the script.
			name := match[1] + match[3]
			own[name] = !strings.Contains(match[2], "${"+name)
		}
		for _, use := range variableUse.FindAllStringSubmatch(text, -1) {
			found[use[1]] = found[use[1]] || own[use[1]]
		}
		return true
	})
	return found
}

// execute also names the variables with neither a value nor a default.
func (v *variables) execute(text string) (_ string, missing []string, err error) {
	if strings.Count(text, "${") > MaxReferences {
		return "", nil, fmt.Errorf("it mentions more than the limit of %d variables", MaxReferences)
	}
	parsed, err := parse.Parse(text)
	if err != nil {
		return "", nil, err
	}
	if limit := len(text) + MaxSubstituted; v.longest(parsed.Root, limit) > limit {
		return "", nil, fmt.Errorf("its variables add more than the limit of %d MiB", MaxSubstituted>>20)
	}
	isMissing := map[string]bool{}
	eachRequired(parsed.Root, func(name string) {
		if _, known := v.values[name]; !known && !isMissing[name] {
			isMissing[name], missing = true, append(missing, name)
		}
	})
	text, err = envsubst.Eval(text, func(name string) (string, bool) {
		if isMissing[name] && len(v.outside) > 0 {
			return model.Placeholder, true
		}
		return strings.ReplaceAll(v.values[name], "\n", ""), true
	})
	return text, missing, err
}

// longest gives the most bytes that a node can become, or one past the limit.
func (v *variables) longest(node parse.Node, limit int) (size int) {
	switch node := node.(type) {
	case *parse.TextNode:
		size = len(node.Value)
	case *parse.ListNode:
		for _, inner := range node.Nodes {
			size += v.longest(inner, limit)
		}
	case *parse.FuncNode:
		size = v.longest(&parse.ListNode{Nodes: node.Args}, limit)
		value := len(v.values[node.Param])
		if node.Name == "//" { // It may replace every character.
			size *= value + 1
		}
		size += value
	}
	return min(size, limit+1)
}

// eachRequired visits the variables that are mentioned with no default.
func eachRequired(node parse.Node, visit func(name string)) {
	switch node := node.(type) {
	case *parse.ListNode:
		for _, inner := range node.Nodes {
			eachRequired(inner, visit)
		}
	case *parse.FuncNode:
		for _, inner := range node.Args {
			eachRequired(inner, visit)
		}
		if !strings.ContainsAny(node.Name, "-+=?") {
			visit(node.Param)
		}
	}
}
