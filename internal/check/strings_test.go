package check

import "testing"

func TestBrokenStrings(t *testing.T) {
	rule := func(query string) string {
		return object("monitoring.coreos.com/v1", "PrometheusRule", "r", "spec: {groups: [{rules: [{expr: '"+query+"'}]}]}")
	}
	alert := func(text string) string {
		return object("monitoring.coreos.com/v1", "PrometheusRule", "r", "spec: {groups: [{rules: [{annotations: {a: '"+text+"'}}]}]}")
	}
	running := func(command, script string) string {
		return object("v1", "Pod", "p", "spec: {containers: [{name: a, image: a, command: ["+command+"], args: ['"+script+"']}]}")
	}
	chart := files{
		"chart/Chart.yaml":       "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/values.yaml":      "{domain: example.com, text: ''}",
		"chart/release.yaml":     "text: plain",
		"chart/templates/c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {text: '{{ .Values.text }}'}}",
	}
	templated := chart.with("chart/release.yaml", "plain", "'www.{{ .Values.domain }}'")
	expect(t, []scenario{
		edited("an address", want("error invalid-text: starts with https:/a"), shared, "one", "'https:/a.example.com'"),
		edited("a cluster's domain", want("error invalid-text: ends in .ssvc.cluster.local"), shared, "one", "a.b.ssvc.cluster.local"),
		edited("JSON in a flag", want("error invalid-text: not valid JSON"), shared, "", running("proxy", `--urls={"/": {"a": "b"}`)),
		edited("JSON in an annotation", want("error invalid-text: not valid JSON"), shared, "",
			object("v1", "Secret", `s, annotations: {a: '[{"b": 1,}]'}`, "")),
		edited("a key twice", want("error invalid-text: the key a is there twice"), shared, "",
			object("v1", "ConfigMap", "c", `data: {a.yaml: "a: 1\nb: 2\na: 3"}`)),
		edited("a file in a custom resource", want("error invalid-text: not valid YAML"), shared, "",
			object("example.org/v1", "Mailbox", "m", `spec: {files: {a.yml: "a: b: c\nd: e"}}`)),
		edited("a right address", nil, shared, "one", "'https://a.example.com'"),
		edited("a query", want("error invalid-text PrometheusRule/r: brackets"), shared, "", rule("sum(rate(a[5m])")),
		edited("brackets in a string or a comment", nil, shared, "", rule(`sum(a{b=~"\\(["}) # :)`)),
		edited("a query in a dashboard", want("error invalid-text: brackets"), shared, "one", `'{"panels": [{"expr": "sum(a))"}]}'`),
		edited("a group with its version", want("error invalid-text: apps/v1"), shared, "",
			object("rbac.authorization.k8s.io/v1", "Role", "r", "rules: [{apiGroups: [apps/v1], resources: [a], verbs: [get]}]")),
		edited("the role's own group with its version", want("error invalid-text: grants nothing"), shared, "",
			object("rbac.authorization.k8s.io/v1", "Role", "r",
				"rules: [{apiGroups: [rbac.authorization.k8s.io/v1], resources: [roles], verbs: [get]}]")),
		edited("a route", want("error invalid-text: brackets"), shared, "",
			object("traefik.io/v1alpha1", "IngressRoute", "r", "spec: {routes: [{match: 'Host(`a`) && (Path(`/`)'}]}")),
		edited("a regular expression", want("error invalid-text: missing closing )"), shared, "",
			object("monitoring.coreos.com/v1", "PodMonitor", "m", "spec: {podMetricsEndpoints: [{relabelings: [{regex: '(a|b'}]}]}")),
		edited("an alert", want("error invalid-text: template does not parse"), shared, "", alert("{{ $labels.pod } is down")),
		edited("an alert's own variable", want("error invalid-text: $label"), shared, "", alert("{{ $label.pod }} is down")),
		edited("a right alert", nil, shared, "", alert("{{ $labels.pod }} is at {{ $value | humanize }}")),
		edited("a script", want("error invalid-text Pod/p: a script does not parse"), shared, "", running("sh, -ec", "if true; then ls")),
		edited("a right script", nil, shared, "", running("sh, -c", "for f in $(DIR)/*; do echo ${f%%.*}; done")),
		edited("another language", nil, shared, "", running("python, -c", "print(1)")),
		edited("a script in a key", want("error invalid-text: a script"), shared, "",
			object("v1", "ConfigMap", "c", `data: {run.sh: 'echo "a'}`)),
		edited("JSON in a custom resource", want("error invalid-text: spec.config is not valid JSON"), shared, "",
			object("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", "d", `spec: {config: '{"a": 1 "b": 2}'}`)),
		{name: "a template in a value", base: chart, head: templated, want: want("error invalid-text: {{ .Values.domain }}")},
		{name: "one that the chart renders", base: chart,
			head: templated.with("chart/templates/c.yaml", ".Values.text", "tpl .Values.text .")},
	})
}

func TestAddressesOfServices(t *testing.T) {
	api := shop.with(shared, "", object("v1", "Service", "orders", "spec: {ports: [{port: 80}]}"))
	calling := func(address string) files {
		return api.with(web, "env:\n", "env:\n            - {name: ORDERS_URL, value: '"+address+"'}\n")
	}
	const full, dangling = "http://orders.default.svc.cluster.local", "error dangling-reference Deployment/web: "
	inConfig := api.with(shared, "one", "'upstream "+full+";'")
	expect(t, []scenario{
		{name: "right", base: api, head: calling(full + ":80/a")},
		{name: "port", base: api, head: calling(full + ":8080"), want: want(dangling + "no port with the number 8080")},
		{name: "port of a short name", base: api, head: calling("orders:8080"), want: want(dangling + "8080")},
		{name: "headless", base: api.with(shared, "{ports", "{clusterIP: None, ports"),
			head: calling(full+":8080").with(shared, "{ports", "{clusterIP: None, ports")},
		{name: "misspelt", base: api, head: calling("http://oders"), want: want(dangling + "did you mean orders?")},
		{name: "outside", base: calling(full), head: calling("https://example.com:8443")},
		{name: "made by an operator", base: calling(full), head: calling("http://queue.default.svc")},
		{name: "renamed", base: calling(full), head: calling(full).with(shared, "orders", "sales"),
			want: want(dangling + "Service/orders")},
		{
			name: "renamed under a file", base: inConfig, head: inConfig.with(shared, "name: orders", "name: sales"),
			want: want("error dangling-reference ConfigMap/settings: Service/orders"),
		},
		{name: "retired", base: calling(full), head: calling(full).with(shared, "*", shop[shared]),
			want: want("warning dangling-reference")},
	})
}
