package check

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/syntax/json5"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
)

// textFormat is a format of the files that ConfigMaps and Secrets hold.
type textFormat struct {
	name       string
	extensions []string
	// parse returns a *fault.Located if it can tell the line.
	parse func(text string) error
	// resembles reports whether a text that parses, under a key with this extension, does so by more than chance.
	resembles func(extension, text string) bool
}

var textFormats = []textFormat{
	{"JSON", []string{".json"}, parseJSON, func(_, text string) bool { return jsonStart.MatchString(text) }},
	{"TOML", []string{".toml"}, parseTOML, func(_, text string) bool { return tomlTable.MatchString(text) }},
	{"YAML", []string{".yaml", ".yml"}, parseYAML, func(extension, text string) bool { return extension == "" && isNestedYAML(text) }},
}

var (
	jsonStart     = regexp.MustCompile(`^\s*(\{\s*"|\[\s*[{"])`)
	flagWithValue = regexp.MustCompile(`^--?[\w.-]+=`)
	// An INI file can parse as TOML too, but does not quote its values.
	tomlTable = regexp.MustCompile(`(?m)^\s*\[.+\]\s*$(?s:.*)=\s*"`)
	// templateSyntax shows that a program fills the text in before it is parsed.
	templateSyntax = regexp.MustCompile(`\{\{.*?\}\}|\$\{.*?\}|\$\(\w+\)|\$[A-Z_]{2,}|<%.*?%>|%%.*?%%|\{%.*?%\}`)
)

// embeddedFiles parses the changed keys of ConfigMaps and Secrets, the JSON in annotations and flags,
// and the texts in custom resources.
func embeddedFiles(_ context.Context, c *checker, o *change.Object) (found []finding) {
	// The texts among an app's values are judged where they come out, if they do.
	showsThem := func(app *change.App) bool {
		return app.Head != nil && app.Head.DeclaredBy != nil && app.Head.DeclaredBy.ID == o.Head.ID &&
			app.Head.Skipped == "" && !errors.Is(app.Head.Err, fault.ErrUnavailable)
	}
	if o.Head == nil || o.Head.Content()["sops"] != nil || o.Head.DeclaresApps() && slices.ContainsFunc(c.Change.Apps, showsThem) {
		return nil
	}
	before, after := filesIn(o.Base), filesIn(o.Head)
	for _, field := range slices.Sorted(maps.Keys(after)) {
		file := after[field]
		if before[field] == file || strings.Contains(file.text, model.Placeholder) {
			continue
		}
		format, parsedBefore := formatOf(file.key, before[field].text)
		if format == nil {
			continue
		}
		err := format.parse(file.text)
		isTemplate := err != nil && isTemplateOf(format, file.text) || controlLine.MatchString(file.text)
		// Helm is known to take the last of two keys.
		isForHelm := o.Head.DeclaresApps() || strings.Contains(file.key, "values")
		if err == nil && format.name == "YAML" && !isForHelm && o.To.Path != "" && repeatsKey(before[field].text) == nil {
			err = repeatsKey(file.text)
		}
		// A text that did not parse before is not meant to, whatever its name.
		// Nor is one word, such as the address of a secret, or a file in base64.
		isNotMeantTo := before[field].text != "" && !parsedBefore || !strings.ContainsAny(strings.TrimSpace(file.text), " \n{[\"")
		if err == nil || isNotMeantTo || isTemplate {
			continue
		}
		f := errorAt("invalid-text", o.Head, field, "%s is not valid %s", cmp.Or(file.what, "the key "+file.key), format.name)
		if located, ok := errors.AsType[*fault.Located](err); ok {
			f.Message, err = fmt.Sprintf("%s, at its line %d", f.Message, located.Line), located.Err
		}
		// A parser's words can quote the text.
		if o.Head.Kind != "Secret" {
			f.Message += ": " + err.Error()
		}
		found = append(found, f.withFix("correct the text: the program that reads it will not be able to"))
	}
	return found
}

// embeddedFile has a key that serves as its name. what stands for it in a message, if it is no real key.
type embeddedFile struct{ key, what, text string }

// typedFields has the extension for those that hold one format in every object of their kind.
var typedFields = map[string]string{
	"NetworkAttachmentDefinition spec.config": ".json", "GrafanaDashboard spec.json": ".json", "Application spec.source.helm.values": ".yaml",
}

// fileName matches the end of a field whose last key has a dot, and so stands in quotes.
var fileName = regexp.MustCompile(`"[^"]+$`)

// filesIn lists the files in an object, which may be nil, by their field.
func filesIn(o *model.Object) map[string]embeddedFile {
	files := map[string]embeddedFile{}
	if o != nil && !model.IsBuiltIn(o.Group) {
		model.Walk("spec", o.Content()["spec"], func(field string, value any) bool {
			if text, _ := value.(string); typedFields[o.Kind+" "+field] != "" {
				files[field] = embeddedFile{typedFields[o.Kind+" "+field], field, text}
			} else if jsonStart.MatchString(text) || strings.Contains(text, "\n") {
				files[field] = embeddedFile{fileName.FindString(strings.TrimSuffix(field, `"]`)), field, text}
			}
			return true
		})
	}
	if o == nil || o.IsCRD() {
		return files
	}
	model.Walk("", o.Content(), func(field string, value any) bool {
		text, _ := value.(string)
		if flagWithValue.MatchString(text) && strings.Contains(field, ".args[") {
			text = text[strings.Index(text, "=")+1:]
		} else if !strings.Contains(field, "metadata.annotations") {
			return true
		}
		if jsonStart.MatchString(text) {
			files[field] = embeddedFile{".json", field, text}
		}
		return true
	})
	if !o.Is("", "ConfigMap") && !o.Is("", "Secret") {
		return files
	}
	for _, section := range []string{"data", "stringData"} {
		for key, value := range model.As[map[string]any](o.Content(), section) {
			text, _ := value.(string)
			if o.Kind == "Secret" && section == "data" {
				decoded, _ := base64.StdEncoding.DecodeString(text) // Another rule reports what is not base64.
				text = string(decoded)
			}
			files[model.Key(section, key)] = embeddedFile{key, "", strings.TrimPrefix(text, "\ufeff")}
		}
	}
	return files
}

// formatOf goes by a key's name, or else by what its old text was. It returns nil if neither tells.
func formatOf(key, old string) (_ *textFormat, parsedBefore bool) {
	extension := path.Ext(key)
	parses := func(format *textFormat) bool { return format.parse(old) == nil || isTemplateOf(format, old) }
	for i, format := range textFormats {
		if slices.Contains(format.extensions, extension) || key == ".dockerconfigjson" && format.name == "JSON" {
			return &textFormats[i], parses(&format)
		}
	}
	for i, format := range textFormats {
		if format.resembles(extension, old) && format.parse(old) == nil {
			return &textFormats[i], true
		}
	}
	return nil, false
}

var controlLine = regexp.MustCompile(`\{\{-?\s*(if|range|with|end|define|template|include)\b|\{%|<%[^=]|(?m)^\s*(\{\{|\$\{).*\}\s*$`)

// isTemplateOf reports whether a text is a template that may well give the format once it is filled in.
func isTemplateOf(format *textFormat, text string) bool {
	return controlLine.MatchString(text) || format.parse(templateSyntax.ReplaceAllString(text, "0")) == nil
}

var jsonComment = regexp.MustCompile(`(?m)(^|\s)(//|/\*)`)

// parseJSON accepts several values in a row, and a text with comments, whose reader must then allow more than JSON.
func parseJSON(text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	var err error
	for err == nil {
		err = decoder.Decode(new(json.RawMessage))
	}
	if errors.Is(err, io.EOF) || jsonComment.MatchString(text) && json5.Unmarshal("", []byte(text), new(any)) == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fault.At("", 1+bytes.Count([]byte(text)[:min(int(syntax.Offset), len(text))], []byte("\n")), "%w", err)
	}
	return err
}

func parseTOML(text string) error {
	_, err := toml.Decode(text, new(map[string]any))
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return fault.At("", syntax.Position.Line, "%s", syntax.Message)
	}
	return err
}

func parseYAML(text string) error {
	_, err := yamltext.Documents("", []byte(text))
	return err
}

// repeatsKey finds in YAML what some parsers refuse, and what makes the others drop a value.
func repeatsKey(text string) error {
	documents, _ := yamltext.Documents("", []byte(text)) // What does not parse repeats nothing.
	return repeatedKey(&yaml.Node{Content: documents})
}

func repeatedKey(node *yaml.Node) error {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag == "!!str"; isKey && seen[child.Value] {
			return fault.At("", child.Line, "the key %s is there twice", child.Value)
		} else if isKey {
			seen[child.Value] = true
		}
		if err := repeatedKey(child); err != nil {
			return err
		}
	}
	return nil
}

// isNestedYAML tells YAML from the many plain texts that happen to parse as a string or as one pair.
func isNestedYAML(text string) bool {
	documents, _ := yamltext.Documents("", []byte(text))
	if len(documents) == 0 {
		return false
	}
	root := documents[0]
	return len(root.Content) >= 4 || slices.ContainsFunc(root.Content, func(node *yaml.Node) bool { return len(node.Content) > 0 })
}
