package argocd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/testkit/testapps"
)

// sources are the directories that the tests' Applications name.
func sources(declarations string) testapps.Files {
	return testapps.Files{
		"argocd/apps.yaml": declarations,
		"plain/a.yaml":     testapps.ConfigMap("a", ""), "plain/deep/b.yaml": testapps.ConfigMap("b", ""),
		"plain/c.yaml":               "no: object",
		"overlay/kustomization.yaml": "resources: [pod.yaml]",
		"overlay/pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, " +
			"image: web}]}}",
		"both/kustomization.yaml": "resources: [../overlay]", "both/Chart.yaml": "{}",
		"chart/Chart.yaml":  "{apiVersion: v2, name: web, version: 1.0.0}",
		"chart/values.yaml": "colour: green", "chart/blue.yaml": "colour: blue",
		"chart/templates/a.yaml": testapps.ConfigMap("{{ .Release.Name }}", "colour: {{ .Values.colour }} "),
	}
}

func TestSources(t *testing.T) {
	for name, c := range map[string]struct{ path, source, want string }{
		"a directory":    {"plain", "", "name: a\nerror: <nil>"},
		"recursion":      {"plain", "directory: {recurse: true}", "name: b"},
		"a missing path": {"gone", "", "there is no directory gone"},
		"a plugin":       {"plain", "plugin: {}", "plugins never run"},
		"an image": {"overlay", "kustomize: {images: ['web=example.com:5000/web:2']}",
			"image: example.com:5000/web:2"},
		"a prefix":                     {"overlay", "kustomize: {namePrefix: eu-}", "name: eu-web"},
		"a variable in an image":       {"overlay", "kustomize: {images: ['web:${ARGOCD_APP_NAMESPACE}']}", "image: web:shop"},
		"a variable in a label":        {"overlay", "kustomize: {commonLabels: {app: $ARGOCD_APP_NAME}}", "app: web"},
		"a kustomization wins":         {"both", "", "kind: Pod"},
		"a glob":                       {"chart", "helm: {valueFiles: ['*.yaml']}", "colour: green"},
		"a named file keeps its place": {"chart", "helm: {valueFiles: [values.yaml, '*.yaml']}", "colour: blue"},
		"a glob with no match":         {"chart", "helm: {valueFiles: ['x*.yaml']}", "matches no file"},
		"a chart":                      {"chart", "", "colour: green"},
		"a values file":                {"chart", "helm: {valueFiles: [blue.yaml]}", "colour: blue"},
		"a missing one":                {"chart", "helm: {valueFiles: [red.yaml]}", "error: helm.valueFiles"},
		"inline values win":            {"chart", "helm: {valueFiles: [blue.yaml], values: 'colour: red'}", "colour: red"},
		"parameters win all": {"chart", "helm: {valuesObject: {colour: red}, parameters: [{name: colour, value: " +
			"$ARGOCD_APP_NAME}]}", "colour: web"},
	} {
		t.Run(name, func(t *testing.T) {
			found := testapps.Render(t, sources(testapps.Application("web", c.path, c.source)))
			testapps.Expect(t, testapps.App(t, found, "argocd/web"), c.want)
		})
	}
}

// applicationSet writes one whose Applications have this name and path.
func applicationSet(generator, name, path, more string) string {
	return fmt.Sprintf("---\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: set, namespace: argocd}\n"+
		"spec: {generators: [%s], template: {metadata: {name: '%s'}, spec: {source: {repoURL: %q, path: '%s'}}}, %s}\n",
		generator, name, testapps.URL, path, more)
}

// generated lists the names of the declarations behind the apps.
func generated(found *model.Model) string {
	var names []string
	for _, app := range found.Apps {
		if app.Declaration != nil {
			names = append(names, app.Declaration.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestGenerators(t *testing.T) {
	const list = "{list: {elements: [{a: eu, b: one}, {a: us, b: two}]}}"
	const directories = "{git: {repoURL: '" + testapps.URL + "', directories: [{path: '*'}, {path: '[abo]*', exclude: true}]}}"
	for name, c := range map[string]struct{ generator, name, more, want string }{
		"list": {list, "{{a}}", "", "eu us"},
		"Go":   {list, "{{ .a | repeat 2 }}", "goTemplate: true", "eueu usus"},
		"git":  {directories, "{{path.basename}}", "", "chart plain"},
		"matrix": {"{matrix: {generators: [" + list + ", " + directories + "]}}", "{{a}}-{{path[0]}}", "",
			"eu-chart eu-plain us-chart us-plain"},
		"merge": {"{merge: {mergeKeys: [a], generators: [" + list + ", {list: {elements: [{a: us, b: six}]}}]}}", "{{b}}", "",
			"one six"},
		"selector": {"{list: {elements: [{a: eu}, {a: us}]}, selector: {matchLabels: {a: us}}}", "{{a}}", "", "us"},
		"a URL in a selector": {"{list: {elements: [{a: eu, b: 'https://eu'}, {a: us}]}, selector: {matchLabels: {b: " +
			"'https://eu'}}}", "{{a}}", "", "eu"},
		"outside": {"{scmProvider: {}}", "{{repository}}", "", "set"},
		"pull requests": {"{pullRequest: {values: {a: web}}, selector: {matchLabels: {author: b}}}", "{{values.a}}-{{number}}", "",
			"web-any"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := generated(testapps.Render(t, sources(applicationSet(c.generator, c.name, "plain", c.more)))); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestPullRequestsThatChooseTheFilesAreNotExpanded(t *testing.T) {
	if got := generated(testapps.Render(t, sources(applicationSet("{pullRequest: {}}", "web", "pr/{{number}}", "")))); got != "set" {
		t.Errorf("got %s, want only the ApplicationSet", got)
	}
}

func TestTwoApplicationsOfOneNameFail(t *testing.T) {
	found := testapps.Render(t, sources(applicationSet("{list: {elements: [{}, {}]}}", "web", "plain", "")))
	testapps.Expect(t, testapps.App(t, found, "/set"), "error: ApplicationSet/set makes two Applications named web")
}

func TestClustersGenerator(t *testing.T) {
	const (
		all    = "{clusters: {}}"
		secret = "---\n{apiVersion: v1, kind: Secret, stringData: {name: eu, server: 'https://eu.example.com'}, " +
			"metadata: {name: a, labels: {argocd.argoproj.io/secret-type: cluster, tier: prod}}}\n"
		git = "{git: {repoURL: '" + testapps.URL + "', directories: [{path: '%s'}]}}"
	)
	matrix := func(a, b string) string { return "{matrix: {generators: [" + a + ", " + b + "]}}" }
	for name, c := range map[string]struct{ secret, generator, name, path, more, want string }{
		"a Secret":          {secret, all, "{{name}}", "plain", "", "eu in-cluster"},
		"a selected Secret": {secret, "{clusters: {selector: {matchLabels: {tier: prod}}}}", "{{name}}", "plain", "", "eu"},
		"names from paths":  {"", all, "web-{{name}}", "apps/web/{{name}}", "", "web-eu web-us"},
		"labels from paths": {"", all, "{{.name}}", `apps/web/{{ index .metadata.labels "a/b" }}`, "goTemplate: true",
			"eu us"},
		"a path from an annotation": {"", all, "{{name}}", "{{metadata.annotations.root}}/web/{{name}}", "", "eu us"},
		"one path for all":          {"", all, "{{name}}", "plain", "", "any-cluster"},
		"no such path":              {"", all, "{{name}}", "gone/{{name}}", "", "set"},
		"after git": {
			"", matrix(fmt.Sprintf(git, "apps/*"), all), "{{path.basename}}-{{name}}", "{{path}}/{{name}}", "", "db-eu web-eu web-us",
		},
		"before git": {
			"", matrix(all, fmt.Sprintf(git, "apps/*/{{name}}")), "{{path[1]}}-{{name}}", "{{path}}", "", "db-eu web-eu web-us",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := sources(applicationSet(c.generator, c.name, c.path, c.more))
			files["secrets/eu.yaml"] = c.secret
			for _, dir := range []string{"web/base", "web/eu", "web/us", "db/eu"} {
				files["apps/"+dir+"/a.yaml"] = testapps.ConfigMap("a", "")
			}
			if got := generated(testapps.Render(t, files)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestOneUnreachableSourceIsAGap(t *testing.T) {
	found := testapps.Render(t, sources("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web}, spec: "+
		"{sources: "+
		"[{repoURL: 'https://charts.example.com', chart: db}, {repoURL: '"+testapps.URL+"', path: plain}]}}"))
	if web := testapps.App(t, found, "/web"); len(web.Objects) != 1 || !web.MayHide("Service", "db") {
		t.Errorf("got %v, %v, %+v", web.Objects, web.Err, web.Gaps)
	}
}

func TestAPluginThatOnlyCallsKustomize(t *testing.T) {
	const rendered, skipped = "kind: Pod", "plugins never run"
	values := func(spec string) string { return "configs: {cmp: {plugins: {build: {" + spec + "}}}}\n" }
	plain := values("generate: {command: [sh, -c], args: [kustomize build --enable-helm]}")
	for definition, want := range map[string]string{
		plain: rendered,
		testapps.ConfigMap("cmp", `plugin.yaml: "{kind: ConfigManagementPlugin, metadata: {name: build},`+
			` spec: {generate: {command: [kustomize, build, .]}}}"`): rendered,
		testapps.ConfigMap("argocd-cm", `configManagementPlugins: "[{name: build, generate: {command: [kustomize, build]}}]"`): rendered,
		values("generate: {command: [sh, -c], args: [kustomize build . | argocd-vault-plugin generate -]}"):                    rendered,
		"": skipped,
		values("generate: {command: [sh, -c], args: [kustomize build | envsubst]}"):   skipped,
		values("init: {command: [./fetch]}, generate: {command: [kustomize, build]}"): skipped,
		values("version: v2, generate: {command: [kustomize, build]}"):                skipped,
		plain + "---\n" + values("generate: {command: [./render]}"):                   skipped,
	} {
		files := sources(testapps.Application("web", "overlay", "plugin: {name: build}"))
		files["setup/argo.yaml"] = definition
		testapps.Expect(t, testapps.App(t, testapps.Render(t, files), "argocd/web"), want)
	}
}
