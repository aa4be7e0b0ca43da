package check

import (
	"testing"

	"github.com/sebumi/sebumi/internal/model"
)

const (
	release  = "cache/release.yaml"
	defaults = "cache/values.yaml"
	template = "cache/templates/map.yaml"
)

var chart = files{
	release:               "colour: red\n",
	"cache/Chart.yaml":    "{apiVersion: v2, name: cache, version: 1.0.0}\n",
	defaults:              "colour: blue\nshape: round\n",
	"cache/crds/crd.yaml": shop[crd],
	template:              object("v1", "ConfigMap", "cache", "data: {a: {{ .Values.colour }}, b: {{ .Values.shape }} }"),
}

func TestHelmValuesThatAChartDrops(t *testing.T) {
	expect(t, []scenario{
		{
			name: "in use", base: chart, head: chart.with(template, ".colour", ".color", defaults, "colour", "color"),
			want: want("error helm-values HelmRelease/cache: no longer reads the value colour"),
		},
		{name: "not in use", base: chart, head: chart.with(template, ".shape", ".form", defaults, "shape", "form")},
	})
}

func TestHelmCRDs(t *testing.T) {
	head := chart.with("cache/crds/crd.yaml", "region:", "area:")
	expect(t, []scenario{
		{name: "skipped", base: chart, head: head, want: want("warning helm-crds-skipped: widgets.example.com")},
		{name: "replaced", base: chart, head: head, adjustApp: func(app *model.App) { app.Policy.Upgrade.CRDs = "CreateReplace" }},
	})
}

func TestHelmValuesThatAreNeverRead(t *testing.T) {
	const sub = "cache/charts/db/"
	base := chart.with(
		defaults, "", "labels: {}\nconfig: {logLevel: info}\nserver: {workers: 1}\nmetrics: {enabled: false}\nstore: {}\n",
		template, "", `---
apiVersion: v1
kind: ConfigMap
metadata: {name: more, labels: {{ toJson .Values.labels }} }
data:
  workers: "{{ .Values.server.workers }}"
  config: {{ toJson .Values.config | quote }}
  colour: {{ tpl .Values.colour . }}
  {{- if .Values.metrics.enabled }}
  path: {{ .Values.metrics.path }}
  {{- with .Values.monitor }}
  interval: {{ .interval }}
  {{- end }}{{ end }}
`,
		"cache/Chart.yaml", "1.0.0}", "1.0.0, dependencies: [{name: db, version: 1.0.0, alias: store, condition: store.wanted}]}",
		sub+"Chart.yaml", "", "{apiVersion: v2, name: db, version: 1.0.0}", sub+"values.yaml", "", "size: 1",
		sub+"templates/a.yaml", "", object("v1", "ConfigMap", "db", `data: {size: "{{ .Values.size }}"}`),
	)
	adding := func(values string, want ...string) scenario {
		return scenario{name: values, base: base, head: base.with(release, "", values+"\n"), want: want}
	}
	sized := base.with(release, "", "store: {size: 5}")
	wrapper := base.with(defaults, "store: {}", "store: {size: 2}")
	expect(t, []scenario{
		adding("server: {worker: 2}", "error helm-values: did you mean server.workers?"),
		adding("workers: 2", "error helm-values: did you mean server.workers?"),
		adding("server: {shape: square}", "error helm-values: did you mean shape?"),
		adding("store: {sise: 2}", "error helm-values: did you mean store.size?"),
		adding("metrics: {enable: true}", "error helm-values: did you mean metrics.enabled?"),
		adding("unheardOf: 1", "warning helm-values: never reads the value unheardOf"),
		adding("global: {anything: 1}"),
		adding("labels: {team: a}"),
		adding("config: {logLevels: all}"),
		adding("metrics: {path: /m}"),
		adding("monitor: {interval: 1s}"),
		adding("store: {wanted: true}"),
		adding("shapes: &shapes square\nshape: *shapes"),
		{name: "read by another value", base: base,
			head: base.with(release, "red", "x{{.Values.colours}}\ncolours: red", template, "a: {{ .Values.colour }}, ", "")},
		{name: "alias dropped", base: sized, head: sized.with("cache/Chart.yaml", "alias: store, ", ""), want: want("error: store")},
		{name: "in a wrapper", base: wrapper, head: wrapper.with(defaults, "size", "sizes"), want: want("error: store.size?")},
	})
}

func TestHelmValuesArePointedAt(t *testing.T) {
	found := scenario{base: chart, head: chart.with(release, "", "# Why.\nshapes: square\n")}.run(t, newPool(t)).Report.Findings
	if len(found) != 1 || found[0].File != release || found[0].Line != 3 {
		t.Errorf("got %+v", found)
	}
}

func TestObjectThatNeedsASkippedCRD(t *testing.T) {
	const widgets = "cache/templates/widget.yaml"
	base := chart.with(widgets, "", shop[widget])
	expect(t, []scenario{
		{
			name: "new field", base: base, head: base.with("cache/crds/crd.yaml", "region:", "area:", widgets, "region", "area"),
			want: want("error unknown-field Widget/main: CreateReplace", "warning helm-crds-skipped"),
		},
		{
			name: "new kind", base: chart.with("cache/crds/crd.yaml", "*", ""), head: base,
			want: want("error invalid-object Widget/main: CreateReplace", "warning helm-crds-skipped"),
		},
	})
}

func TestRemoteValuesSchema(t *testing.T) {
	server := startUpstream(t)
	server.File("https://schemas.example.com/colour.json", []byte(`{"enum": ["red", "blue"]}`))
	base := chart.with("cache/values.schema.json", "",
		`{"properties": {"colour": {"$ref": "https://schemas.example.com/colour.json"}}}`)
	bad := base.with(release, "red", "green")
	if skips := (scenario{base: base, head: bad}).run(t, newPool(t)).Report.Skipped; len(skips) != 1 || skips[0].Reason != "offline" {
		t.Errorf("offline gives the skips %v", skips)
	}
	expect(t, []scenario{
		{name: "valid", base: base, head: base.with(release, "red", "blue"), adjustInput: online(server)},
		{name: "invalid", base: base, head: bad, adjustInput: online(server), want: want("error helm-values: must be one of")},
	})
}

func TestAValueThatAParentHandsToAllItsCharts(t *testing.T) {
	base := chart.with(shared, "", shop[shared])
	declared := func(app *model.App) {
		app.Parent = "root"
		app.Declaration = model.NewObject("example.com/v1", "App", "", app.Name, []byte("values:\n  region: east\n"))
	}
	expect(t, []scenario{
		{name: "shared", base: base, head: base.with(release, "", "region: east"), adjustApp: declared},
		{name: "its own", base: base, head: base.with(release, "", "zone: east"), adjustApp: declared,
			want: want("warning helm-values")},
	})
}

func TestKeysOfListItems(t *testing.T) {
	chart := files{
		"chart/Chart.yaml":   "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/values.yaml":  "apps: []",
		"chart/release.yaml": "apps:\n- {name: a, version: one, settings: {size: small}}\n",
		"chart/templates/c.yaml": `{{ range .Values.apps }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .name }}}, data: {a: '{{ .version }} {{ .settings }}'}}
{{ end }}`,
	}
	adding := func(item string, want ...string) scenario {
		return scenario{name: item, base: chart, head: chart.with("chart/release.yaml", "", "- "+item), want: want}
	}
	expect(t, []scenario{
		adding("{name: b, size: large}", "error helm-values: apps[name=b].size; did you mean settings.size"),
		adding("{name: b, vresion: two}", "error helm-values: did you mean version"),
		adding("{name: b, settings: {colour: red}, owner: sales}"),
	})
}
