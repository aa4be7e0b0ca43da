package check

// This file holds the signs that a new reference which does not resolve is a mistake.

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/model/reference"
	"github.com/sebumi/sebumi/internal/prose"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

// signOfMistake says what shows that a new reference is wrong, or returns "". former holds what its field named before.
func (l link) signOfMistake(ctx context.Context, former []reference.Target) string {
	ref := l.ref
	switch {
	case ref.Selector != nil && len(former) > 0 && !ref.Row.Passive:
		return "its old selector matched " + former[0].Source.String()
	case ref.Selector != nil:
		return l.nearlySelected(ctx)
	case ref.Permits != nil && len(l.head.graph.Resolve(ctx, *ref.Permits)) > 0:
		return "without it, " + ref.Permits.To.String() + " may not be used from another namespace"
	case ref.Permits != nil:
		return ""
	}
	candidates := l.head.graph.Candidates(ctx, ref)
	for _, t := range candidates {
		if prose.NearName(ref.To.Name, model.Stem(t.Name)) || ref.To.Name == model.Stem(t.Name) {
			return "did you mean " + t.Name + "?"
		}
	}
	if found := l.inAnotherNamespace(ctx); len(found) > 0 {
		return "the one of that name is in the namespace " + found[0].Namespace
	}
	if ref.Row.Address {
		return ""
	}
	if file := l.inUnreadFile(); file != "" {
		return "it is in " + file + ", which no app reads"
	}
	for _, t := range candidates {
		wasNamed := slices.ContainsFunc(former, func(old reference.Target) bool { return old.ID == t.ID })
		if t.Source != ref.From && l.seemsMeant(t, wasNamed) && l.isUnused(ctx, t) {
			return t.String() + " is declared, and nothing uses it"
		}
	}
	// With no base, nothing tells a new reference from one that has always led outside.
	if len(l.Base.Apps) > 0 && l.isMadeHere(ctx, candidates) {
		return "the repository holds the other objects of this kind"
	}
	return ""
}

// inAnotherNamespace finds a target of the name asked for, where that shows the namespace to be wrong.
func (l link) inAnotherNamespace(ctx context.Context) []reference.Target {
	elsewhere := l.ref
	elsewhere.To.Namespace = ""
	isNowhere := l.ref.Row.Address && len(l.namespacesWithout(ctx, l.ref.App, l.ref.To.Namespace)) >= leastNamespaces
	if l.ref.Row.Internal || isNowhere {
		return l.head.graph.Resolve(ctx, elsewhere)
	} else if l.ref.Row.Address {
		return nil
	}
	for _, app := range l.Change.Apps {
		if elsewhere.App = app.Head; app.Head == nil || !app.Head.MayRunBeside(l.ref.App) {
			continue
		}
		for _, t := range l.head.graph.InApp(elsewhere) {
			if (t.App == l.ref.App || l.isNew(t) && t.App.Cluster == l.ref.App.Cluster && t.App.Cluster != "") && l.isUnused(ctx, t) {
				return []reference.Target{t}
			}
		}
	}
	return nil
}

// inUnreadFile finds the target in a file that the change adds beside the app's own, and that no app reads.
// A Secret's file is often left out on purpose, as a sample of one that is made by hand.
func (l link) inUnreadFile() string {
	for _, file := range l.Change.Files {
		reads := func(app *model.App) bool { return model.Reads(app.Reads, file) }
		if !yamltext.IsYAML(file) || l.ref.To.Kind == "Secret" || l.ref.App.Path == "" || !tree.Within(file, l.ref.App.Path) ||
			l.Base.Tree.IsFile(file) || len(l.Base.Apps) == 0 || slices.ContainsFunc(l.Head.Apps, reads) {
			continue
		}
		text, _ := l.Head.Tree.ReadFile(file) // A file that is unreadable or broken holds no target.
		objects, _ := model.Parse(file, text)
		if slices.ContainsFunc(objects, func(o *model.Object) bool { return o.Kind == l.ref.To.Kind && o.Name == l.ref.To.Name }) {
			return file
		}
	}
	return ""
}

// These kinds seldom come from outside a repository that has some of them. A cloud or an operator may bring a class,
// so one of those must also be named like the others.
var (
	madeHere = []string{"SecretStore", "ClusterSecretStore", "Issuer", "ClusterIssuer", "ImageRepository", "Provider", "Middleware",
		"TriggerAuthentication", "AnalysisTemplate", "WorkflowTemplate"}
	classes = []string{"StorageClass", "IngressClass", "PriorityClass"}
)

// isMadeHere reports whether the repository makes all targets of this kind, as far as it shows.
func (l link) isMadeHere(ctx context.Context, candidates []reference.Target) bool {
	to := l.ref.To
	if l.ref.Row.Internal {
		anyOther := l.ref
		anyOther.To = model.ID{Kind: to.Kind}
		return len(l.head.graph.Resolve(ctx, anyOther)) > 0
	}
	isRelated := func(t reference.Target) bool { return shareAWord(t.Name, to.Name) }
	return slices.Contains(madeHere, to.Kind) && len(candidates) > 0 ||
		slices.Contains(classes, to.Kind) && slices.ContainsFunc(candidates, isRelated) && len(l.base.filesWith(to.Name)) == 0
}

// nearlySelected finds a target of the same app that a selector misses by a slip in one label, or that it comes with.
func (l link) nearlySelected(ctx context.Context) string {
	requirements, _ := l.ref.Selector.Requirements()
	for _, t := range l.head.graph.Candidates(ctx, l.ref) {
		var slips []string
		for _, requirement := range requirements {
			wanted, _ := l.ref.Selector.RequiresExactMatch(requirement.Key())
			if have := t.Labels[requirement.Key()]; prose.NearName(wanted, have) {
				slips = append(slips, requirement.Key()+"="+have)
			} else if !requirement.Matches(t.Labels) {
				slips = append(slips, "", "")
			}
		}
		switch {
		case t.App != l.ref.App:
		case len(slips) == 1:
			return t.Source.String() + " has " + slips[0]
		case t.App.Path != "" && len(l.Base.Apps) > 0 && containsWords(l.ref.From.Name, t.Source.Name) && !l.hasOperatorsObjects(t.App) &&
			!l.isSelected(t):
			return t.Source.String() + " is beside it, with other labels (" + cmp.Or(t.Labels.String(), "none") + ")"
		}
	}
	return ""
}

// isSelected reports whether another object of the reference's kind selects a target of its app.
func (l link) isSelected(t reference.Target) bool {
	for _, refs := range l.head.referencesIn(t.App) {
		if slices.ContainsFunc(refs, func(other reference.Reference) bool {
			return other.From.Kind == l.ref.From.Kind && other.Selector != nil && other.Selector.Matches(t.Labels)
		}) {
			return true
		}
	}
	return false
}

// hasOperatorsObjects reports whether an app has a custom resource from which an operator may make pods and Services.
func (l link) hasOperatorsObjects(app *model.App) bool {
	return slices.ContainsFunc(app.Objects, func(o *model.Object) bool {
		return !model.IsBuiltIn(o.Group) && (!l.head.graph.Knows(o.Kind) || slices.Contains(makePods, o.Kind))
	})
}

var makePods = []string{"Cluster", "Pooler", "Gateway", "Prometheus", "Alertmanager", "ThanosRuler", "HelmRelease", "Application"}

func (l link) isNew(t reference.Target) bool {
	changed := l.changed[appObject{t.App, t.Source}]
	return changed != nil && changed.Base == nil
}

// seemsMeant reports whether a target would be the one that the reference means, should nothing use it.
// Many Secrets and ConfigMaps are read by controllers that find them by label, so those need two signs.
func (l link) seemsMeant(t reference.Target, wasNamed bool) bool {
	name, stem, isNew := l.ref.To.Name, model.Stem(t.Name), l.isNew(t)
	// All the names of one chart have words in common, and its jobs may make more Secrets.
	wordsCount := t.App != l.ref.App || len(t.App.Releases) == 0 || t.Source.Kind == "ExternalSecret"
	related := strings.Contains(name, stem) || strings.Contains(stem, name) ||
		wordsCount && isNew && len(l.Base.Apps) > 0 && shareAWord(name, stem)
	switch {
	case t.Namespace == "":
		return false
	case t.Kind == "PersistentVolumeClaim":
		return t.Source.Kind == t.Kind && (wasNamed || isNew && len(l.Base.Apps) > 0 || related)
	case t.Kind == "Secret":
		return wordsCount && t.Source.Kind != "Certificate" && containsWords(name, stem) && len(words(name)) > 1 && len(words(stem)) > 1 ||
			related && (wasNamed || isNew)
	case t.Kind == "Service":
		// Pods use Services by their DNS names.
		return wasNamed || t.App == l.ref.App && t.Source.Kind == t.Kind && !l.hasOperatorsObjects(t.App)
	default:
		return wasNamed || related && isNew
	}
}

func words(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '.' })
}

// commonWords say what an object is, and not whose.
var commonWords = []string{"secret", "secrets", "config", "configmap", "values", "credentials", "creds", "token", "data", "storage"}

func shareAWord(a, b string) bool {
	return slices.ContainsFunc(words(a), func(word string) bool {
		return len(word) > 3 && !slices.Contains(commonWords, word) && slices.Contains(words(b), word)
	})
}

// containsWords reports whether one of two names has all the words of the other.
func containsWords(a, b string) bool {
	x, y := sets.New(words(a)...), sets.New(words(b)...)
	return x.IsSuperset(y) || y.IsSuperset(x)
}

// fieldsNaming matches the fields of custom resources that may name a kind. For any other kind, all may.
var fieldsNaming = map[string]*regexp.Regexp{
	"Secret":                regexp.MustCompile(`(?i)secret|cred|tls|cert|auth|password|token|from`),
	"ConfigMap":             regexp.MustCompile(`(?i)config|from`),
	"PersistentVolumeClaim": regexp.MustCompile(`(?i)claim|pvc|volume`),
}

// isUnused reports whether nothing refers to a target. A binding and a pod use an account in different ways, and are counted apart.
func (l link) isUnused(ctx context.Context, t reference.Target) bool {
	alike := func(other reference.Reference) bool { return other.Row.Passive == l.ref.Row.Passive }
	apps := append([]*model.App{l.ref.App, t.App}, l.head.mentioning(ctx, l.ref.App, model.Stem(t.Name))...)
	// A custom resource may name it in a field that the table does not know.
	mayName := func(o *model.Object) bool {
		return o != t.Source && o != l.ref.From && !model.IsBuiltIn(o.Group) && namesInSpec(o, t.Name, fieldsNaming[t.Kind])
	}
	return !slices.ContainsFunc(apps, func(app *model.App) bool {
		return slices.ContainsFunc(l.head.referencesIn(app)[t.ID], alike) || slices.ContainsFunc(app.Objects, mayName)
	})
}

// namesInSpec reports whether a value in an object's spec is this name, in one of some fields. With nil, any field counts.
func namesInSpec(o *model.Object, name string, fields *regexp.Regexp) (found bool) {
	if bytes.Contains(o.YAML(), []byte(name)) {
		model.Walk("", o.Content()["spec"], func(field string, value any) bool {
			text, _ := value.(string)
			found = found || text == name && (fields == nil || fields.MatchString(field))
			return !found
		})
	}
	return found
}
