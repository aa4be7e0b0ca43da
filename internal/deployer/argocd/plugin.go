package argocd

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/render/sops"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
)

// A config management plugin never runs. But many only call kustomize with a flag that Argo CD lacks by default,
// or fill in secrets after it, and what those give is known.

var onlyKustomize = regexp.MustCompile(
	`^(?:(?:/bin/)?(?:ba)?sh -c )?kustomize build(?: (?:\.|\./|--enable-(?:helm|exec|alpha-plugins)|` +
		`--load-restrictor[ =]LoadRestrictionsNone))*( \| argocd-vault-plugin generate -)?$`)

// pluginCommands finds the plugins that a file defines, and gives each one's command by its name.
func pluginCommands(text []byte) map[string][]string {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	if !has("generate:") || !has("cmp:") && !has("onfigManagementPlugin") {
		return nil
	}
	commands := map[string][]string{}
	add := func(name string, spec *yaml.Node) {
		var words []string
		for _, step := range []string{"init", "generate"} {
			for _, word := range slices.Concat(yamltext.Items(spec, step, "command"), yamltext.Items(spec, step, "args")) {
				words = append(words, strings.TrimSpace(word.Value))
			}
		}
		if version := yamltext.Text(spec, "version"); version != "" {
			name += "-" + version
		}
		commands[name] = append(commands[name], strings.Join(words, " "))
	}
	var search func(node *yaml.Node, embedded bool)
	search = func(node *yaml.Node, embedded bool) {
		switch {
		case yamltext.Text(node, "kind") == "ConfigManagementPlugin":
			add(yamltext.Text(node, "metadata", "name"), yamltext.Get(node, "spec"))
		case embedded && yamltext.Get(node, "generate") != nil: // An entry of argocd-cm's configManagementPlugins.
			add(yamltext.Text(node, "name"), node)
		case !embedded && node.Kind == yaml.ScalarNode && strings.Contains(node.Value, "generate:"):
			documents, _ := yamltext.Documents("", []byte(node.Value)) // Not every text is YAML.
			for _, document := range documents {
				search(document, true)
			}
		default:
			for name, spec := range yamltext.Fields(yamltext.Get(node, "cmp", "plugins")) { // The values of Argo CD's chart.
				add(name.Value, spec)
			}
			for _, child := range node.Content {
				search(child, embedded)
			}
		}
	}
	documents, _ := yamltext.Documents("", text) // A build reports a broken file.
	for _, document := range documents {
		search(document, false)
	}
	return commands
}

// replacePlugin makes a source a kustomization, if the repository defines its plugin and every definition only calls kustomize.
func (a *application) replacePlugin(s *source) {
	name, _ := s.Plugin["name"].(string)
	commands := slices.Compact(slices.Clone(a.planner.Plugins[name]))
	if name != "" && len(commands) == 1 && onlyKustomize.MatchString(commands[0]) {
		s.Plugin, s.Kustomize, s.unrestricted = nil, &kustomizeOptions{}, strings.Contains(commands[0], "LoadRestrictionsNone")
		s.fillsSecrets = strings.Contains(commands[0], "argocd-vault-plugin")
	}
}

// argocd-vault-plugin fills in a value that gives its own path and, in an object with a path, any name in angle brackets.
var vaultPath, vaultKey = regexp.MustCompile(`<path:[^>\n]*>`), regexp.MustCompile(`<[^>\n]*>`)

// withPlaceholders stands in for the secrets that argocd-vault-plugin would fill in.
func withPlaceholders(output model.Output) model.Output {
	output.Objects, output.Unresolved = slices.Clone(output.Objects), slices.Clone(output.Unresolved)
	for i, o := range output.Objects {
		pattern := vaultPath
		if bytes.Contains(o.YAML(), []byte("avp.kubernetes.io/path")) {
			pattern = vaultKey
		} else if !bytes.Contains(o.YAML(), []byte("<path:")) {
			continue
		}
		content, _ := render.MapStrings(o.Content(), false, func(text string) (string, error) {
			return pattern.ReplaceAllStringFunc(text, sops.Placeholder), nil
		})
		output.Objects[i] = model.FromContent(content)
		output.Unresolved = append(output.Unresolved, o.String()+" has placeholders for what argocd-vault-plugin fills in")
	}
	return output
}
