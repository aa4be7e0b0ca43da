package pin

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	split "github.com/sebumi/sebumi/internal/render/document"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
)

// MaxNesting is how deep YAML inside YAML is followed, as in a patch that adds a patch.
const MaxNesting = 4

// document is YAML in a file: the whole of it, or a block inside other YAML.
type document struct {
	*file
	// lines holds the offset in the file of each line, counted as the YAML library counts them.
	lines []int
	depth int
	// object is what the YAML being read describes. In a patch, within is what holds the patch.
	object, within Object
	patch          bool
	locked         string
}

var (
	bom = []byte("\uFEFF")
	// beforeValue is what lies between a node's position and its text: an anchor, a tag, a quote or a block's header.
	beforeValue = regexp.MustCompile(`\A(?:[&!]\S*(?:\s|#.*)+)*(?:["']|[|>][-+\d]*[ \t]*(?:#[^\r\n]*)?\s+)?`)
)

func lineStarts(content []byte, start, end int) []int {
	lines := []int{start}
	if bytes.HasPrefix(content[start:], bom) {
		lines[0] += len(bom)
	}
	for _, lineBreak := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029"} {
		for at := start; ; {
			i := bytes.Index(content[at:end], []byte(lineBreak))
			if i < 0 {
				break
			}
			if at += i + len(lineBreak); lineBreak != "\r" || at == end || content[at] != '\n' {
				lines = append(lines, at)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// withoutCRDs puts empty lines in place of a file's CRDs, which hold no pins and can be most of a repository.
func withoutCRDs(content []byte) (rest []byte) {
	done := 0
	for start, part := range split.Split(content) {
		has := func(line string) bool {
			return bytes.HasPrefix(part, []byte(line)) || bytes.Contains(part, []byte("\n"+line))
		}
		if (has("kind: CustomResourceDefinition\n") || has("kind: CustomResourceDefinition\r")) && !has("---") && !has("...") {
			rest = append(rest, content[done:start]...)
			rest = append(rest, bytes.Repeat([]byte("\n"), len(lineStarts(part, 0, len(part)))-1)...)
			done = start + len(part)
		}
	}
	if done == 0 {
		return content
	}
	return append(rest, content[done:]...)
}

// mayHoldPins spares us from parsing most RBAC rules and settings.
func mayHoldPins(content []byte) bool {
	return slices.ContainsFunc([]string{"mage", "repository", "containers", "toolkit.fluxcd.io", "argoproj.io", "pipecd.dev",
		"Helm", "dependencies", "op:", `"op"`, "Kustomization", "Component"},
		func(word string) bool { return bytes.Contains(content, []byte(word)) })
}

func (f *file) searchYAML(values bool) {
	base := path.Base(f.name)
	isKustomization := yamltext.IsKustomization(base)
	text := withoutCRDs(f.content)
	if !isKustomization && !isHelmfile(f.name) && !mayHoldPins(text) {
		return
	}
	nodes, err := yamltext.Documents(f.name, text)
	if err != nil && yamltext.LooksTemplated(f.content) {
		f.searchTemplate()
		return
	}
	f.err = err
	whole := document{file: f, lines: lineStarts(f.content, 0, len(f.content))}
	for _, node := range nodes {
		d := whole
		if yamltext.Get(node, "sops", "mac") != nil {
			d.locked = "SOPS signs its file"
		}
		switch {
		case isKustomization:
			d.searchKustomization(node)
		case base == "Chart.yaml", base == "requirements.yaml":
			d.searchChart(node)
		case isHelmfile(f.name):
			d.searchHelmfile(nodes, node)
		case f.name == "sebumi.yaml", f.name == "sebumi.yml":
			d.searchDeclaredApps(node)
		case node.Kind == yaml.SequenceNode:
			d.searchOperations(node)
		case yamltext.Text(node, "kind") != "" && yamltext.Text(node, "apiVersion") != "":
			d.searchObject(node)
		case values:
			d.searchValues(node, "", "helm-values")
		case yamltext.Get(node, "containerDefinitions") != nil:
			d.searchAll(node, "")
		}
	}
}

// offset is where a node starts in the file. The library counts columns in characters.
func (d document) offset(node *yaml.Node) int {
	if node.Line < 1 || node.Line > len(d.lines) {
		return len(d.content)
	}
	c := &d.cursor
	if start := d.lines[node.Line-1]; c.column == 0 || c.lineStart != start {
		*c = cursor{start, 1, start}
	}
	for ; c.column < node.Column && c.at < len(d.content); c.column++ {
		_, size := utf8.DecodeRune(d.content[c.at:])
		c.at += size
	}
	for ; c.column > max(node.Column, 1); c.column-- {
		_, size := utf8.DecodeLastRune(d.content[:c.at])
		c.at -= size
	}
	return c.at
}

// cursor is the place that was last asked for, so that a file of one long line is not walked again for each value.
type cursor struct{ lineStart, column, at int }

// scalar is a value, and where it is.
type scalar struct {
	text  string
	start int
	// verbatim is set when the file holds the very bytes of text at start.
	verbatim, plain bool
}

func (d document) scalar(node *yaml.Node) (scalar, bool) {
	text := strings.TrimSpace(yamltext.Text(node))
	if text == "" {
		return scalar{}, false
	}
	start := d.offset(node)
	start += len(beforeValue.Find(d.content[start:min(start+4096, len(d.content))]))
	return scalar{text, start, bytes.HasPrefix(d.content[start:], []byte(text)), node.Style == 0}, true
}

// pin makes a pin whose version is s.text[from:to].
func (s scalar) pin(kind Kind, dependency Dependency, from, to int) *Pin {
	p := &Pin{Dependency: dependency, Kind: kind, Version: s.text[from:to], text: s.text, start: s.start}
	if !s.verbatim {
		p.Locked = "it is written with escapes or over several lines"
		return p
	}
	p.spans = []span{{s.start + from, s.start + to, writeVersion}}
	if s.plain && to-from == len(s.text) {
		p.spans[0].write = quoted(writeVersion)
	}
	return p
}

var lossyNumber = regexp.MustCompile(`^(\d+\.\d*0|0\d+|\d{7,}|\d+e\d+)$`)

// quoted keeps YAML from reading the version 1.10 as the number 1.1, and Helm from printing 1234567 as 1.234567e+06.
func quoted(write func(version, digest string) string) func(version, digest string) string {
	return func(version, digest string) string {
		if text := write(version, digest); lossyNumber.MatchString(text) {
			return strconv.Quote(text)
		}
		return write(version, digest)
	}
}

// whole adds a pin for a value that is a version and nothing else. It returns nil if there is no value.
func (d document) whole(node *yaml.Node, kind Kind, dependency Dependency, field, manager string) *Pin {
	s, ok := d.scalar(node)
	if !ok {
		return nil
	}
	return d.add(s.pin(kind, dependency, 0, len(s.text)), field, manager)
}

func (d document) add(p *Pin, field, manager string) *Pin {
	p.Object, p.Within, p.Patch, p.Field, p.Locked = d.object, d.within, d.patch, field, cmp.Or(p.Locked, d.locked)
	return d.file.add(p, manager)
}

// inner parses the YAML in a literal block where it stands, since indented YAML is YAML still.
func (d document) inner(node *yaml.Node) (document, []*yaml.Node) {
	if node == nil || node.Style&yaml.LiteralStyle == 0 || node.Line >= len(d.lines) || d.depth == MaxNesting {
		return d, nil
	}
	start, end := d.lines[node.Line], len(d.content)
	if last := node.Line + strings.Count(strings.TrimRight(node.Value, "\n"), "\n") + 1; last < len(d.lines) {
		end = d.lines[last]
	}
	// A marker counts only at the start of a line, and an indented one would read as text.
	text := indentedMarker.ReplaceAllFunc(d.content[start:end], func(line []byte) []byte {
		return append([]byte("---"), bytes.Replace(line, []byte("---"), nil, 1)...)
	})
	nodes, _ := yamltext.Documents(d.name, text) // Rendering reports a broken patch.
	d.lines = lineStarts(d.content, start, end)
	d.depth++
	return d, nodes
}

var indentedMarker = regexp.MustCompile(`(?m)^ +---[ \t\r]*$`)

// pointer adds a key to a JSON pointer.
func pointer(parent, key string) string {
	if strings.ContainsAny(key, "~/") {
		key = strings.NewReplacer("~", "~0", "/", "~1").Replace(key)
	}
	return parent + "/" + key
}

// walk shows visit each key of each mapping, with its value and that value's pointer. False keeps it out of the value.
func walk(node *yaml.Node, at string, visit func(parent *yaml.Node, key string, value *yaml.Node, at string) bool) {
	for key, value := range yamltext.Fields(node) {
		if inner := pointer(at, key.Value); visit(node, key.Value, value, inner) {
			walk(value, inner, visit)
		}
	}
	for i, item := range yamltext.Items(node) {
		walk(item, at+"/"+strconv.Itoa(i), visit)
	}
}
