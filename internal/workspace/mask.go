package workspace

import (
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

// unmasked names the only fields of a report that are left as they are: the output of `sebumi render`, and the paths and
// names that programs look things up by. Those come from the repository's listing or from sebumi, and never from a value.
var unmasked = []string{"Manifests", "File", "Files", "Path", "Root", "Rule", "Command", "Commit", "Action", "Deployer", "Attachment"}

// credentialField matches a changed field that holds a credential by its name, for a chart that could not be rendered to tell.
var credentialField = regexp.MustCompile(`(?i)(password|passphrase|token|(api|secret|private|access)[-_]?key)"?\]?$`)

// Mask takes the secrets that any stage has found out of every text of a report, before it leaves the process.
func (w *Workspace) Mask(result *report.Report) {
	w.learnSecrets(result)
	w.mask(reflect.ValueOf(result))
}

// MaskFindings is Mask for copies of the findings of a report that is still being made.
func (w *Workspace) MaskFindings(findings []report.Finding, of *report.Report) {
	w.learnSecrets(of)
	w.mask(reflect.ValueOf(findings))
}

// learnSecrets remembers the secrets that only a report brings to light.
func (w *Workspace) learnSecrets(result *report.Report) {
	for _, diff := range result.Diffs {
		for _, f := range diff.Fields {
			for _, value := range []string{f.From, f.To} {
				// What starts with a bracket or a dollar is hidden already, or is the name of a variable.
				if value = strings.Trim(value, `"'`); credentialField.MatchString(f.Field) && strings.IndexAny(value, "($") != 0 {
					w.Secrets.Add(value)
				}
			}
		}
	}
	if len(result.Skipped) > 0 || slices.ContainsFunc(result.Findings,
		func(f report.Finding) bool { return f.Rule == "render-failed" }) {
		w.addGeneratorSecrets()
	}
}

// MaskText takes the secrets, and the credentials in URLs, out of a text.
func (w *Workspace) MaskText(text string) string {
	if text = w.Secrets.Mask(text); strings.Contains(text, "://") {
		return fetch.Public(text)
	}
	return text
}

// mask goes by reflection, so that a new field is masked unless someone decides otherwise.
func (w *Workspace) mask(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[string](): // A named type of string is a constant.
		v.SetString(w.MaskText(v.String()))
	case v.Type() == reflect.TypeFor[report.Attachment]():
		attachment := v.Addr().Interface().(*report.Attachment)
		attachment.Content = []byte(w.Secrets.Mask(string(attachment.Content)))
	case kind == reflect.Pointer && !v.IsNil():
		w.mask(v.Elem())
	case kind == reflect.Slice:
		for i := range v.Len() {
			w.mask(v.Index(i))
		}
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			copied := reflect.New(value.Type()).Elem()
			copied.Set(value)
			w.mask(copied)
			v.SetMapIndex(key, copied)
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			isText := value.Kind() == reflect.String || value.Type() == reflect.TypeFor[[]string]()
			if field.IsExported() && (!isText || !slices.Contains(unmasked, field.Name)) {
				w.mask(value)
			}
		}
	}
}

var generatesSecrets = tree.Holding("secretGenerator")

// addGeneratorSecrets remembers the lines and literals of secretGenerators, which kustomize quotes when it refuses one.
func (w *Workspace) addGeneratorSecrets() {
	trees := map[*tree.Tree]bool{w.Working: true}
	for t := range w.views.Range {
		trees[t.(*tree.Tree)] = true
	}
	for t := range trees {
		for _, name := range t.Files() {
			if yamltext.IsKustomization(name) && t.Fact(generatesSecrets, name) != "" {
				w.Secrets.Add(generatorLines(t, name)...)
			}
		}
	}
}

func generatorLines(t *tree.Tree, file string) (lines []string) {
	text, _ := t.ReadFile(file) // What cannot be read cannot have been quoted.
	documents, _ := yamltext.Documents(file, text)
	for _, document := range documents {
		for _, generator := range yamltext.Items(document, "secretGenerator") {
			for _, literal := range yamltext.Items(generator, "literals") {
				lines = append(lines, literal.Value)
			}
			for _, env := range append(yamltext.Items(generator, "envs"), yamltext.Get(generator, "env")) {
				content, _ := t.ReadFile(path.Join(path.Dir(file), yamltext.Text(env)))
				lines = append(lines, string(content)) // A set remembers each line too.
			}
		}
	}
	return lines
}

// MaskError takes the secrets out of an error's text.
func (w *Workspace) MaskError(err error) error {
	w.addGeneratorSecrets()
	return maskedError{err, w.MaskText(err.Error())}
}

type maskedError struct {
	error
	text string
}

func (m maskedError) Error() string { return m.text }
func (m maskedError) Unwrap() error { return m.error }
