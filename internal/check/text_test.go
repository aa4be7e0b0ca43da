package check

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestEmbeddedFiles(t *testing.T) {
	var scenarios []scenario
	for _, c := range []struct{ name, key, before, after, says string }{
		{"JSON", "a.json", `{"a": 1}`, "{\"a\": 1\n\"b\": 2}", "not valid JSON, at its line 2"},
		{"JSON with a trailing comma", "a.json", "", `{"a": 1,}`, "not valid JSON"},
		{"JSON with comments", "a.json", "", "// why\n{\"a\": 1}", ""},
		{"JSON lines", "a.json", "", "{}\n{}\n", ""},
		{"JSON with variables", "a.json", "", `{"a": ${A}, "b": {{ .B }}}`, ""},
		{"JSON that is broken beside a variable", "a.json", "", `{"a": "${A}" "b": 1}`, "not valid JSON"},
		{"JSON that never was", "a.json", "a = 1", "a = 2", ""},
		{"JSON by its past", "policy", `{"a": 1}`, `{"a": 1`, "not valid JSON"},
		{"YAML", "a.yml", "", "a: 1\n b: 2\n", "not valid YAML"},
		{"YAML with tags", "a.yaml", "", "a: !secret b\n", ""},
		{"a template of YAML", "a.yaml", "a: 1", "{{ if .A }}\na: 1\n{{ end }}", ""},
		{"YAML by its past", "config", "a: {b: 1}", "a: {b: 1", "not valid YAML"},
		{"a plain text", "greeting", "note: hello", "note: hello: there", ""},
		{"TOML", "a.toml", "", "[a]\nb = c\n", "not valid TOML, at its line 2"},
		{"INI", "a.conf", "[a]\nb = 1\n", "[a]\nb = c\n", ""},
	} {
		holding := func(text string) files {
			return files{shared: object("v1", "ConfigMap", "c", fmt.Sprintf("data: {%s: %s}", c.key, strconv.Quote(text)))}
		}
		s := scenario{name: c.name, base: holding(c.before), head: holding(c.after)}
		if c.says != "" {
			s.want = want("error invalid-text ConfigMap/c: " + c.says)
		}
		scenarios = append(scenarios, s)
	}
	expect(t, scenarios)
}

func TestASecretsTextIsNotShown(t *testing.T) {
	text := base64.StdEncoding.EncodeToString([]byte("password = hunter2\n"))
	head := files{shared: object("v1", "Secret", "s", "data: {a.toml: '"+text+"'}")}
	found := scenario{head: head}.run(t, newPool(t)).Report.Findings
	if len(found) != 1 || strings.Contains(fmt.Sprint(found), "hunter") {
		t.Errorf("got %v", found)
	}
}

func TestSecretTemplates(t *testing.T) {
	with := func(name, template, more string, want ...string) scenario {
		spec := "spec: {" + more + "data: [{secretKey: user}, {secretKey: db-host}], target: {template: {data: {a: '" + template +
			"'}}}}"
		return scenario{name: name, head: files{shared: object("external-secrets.io/v1", "ExternalSecret", "s", spec)}, want: want}
	}
	expect(t, []scenario{
		with("sound", `{{ .user | b64enc }} {{ index . "db-host" }} {{ with fromJson .user }}{{ .inner }}{{ end }}`, ""),
		with("hyphen", "{{ .db-host }}", "", `error invalid-text: index . "db-host"`),
		with("unclosed", "{{ .user }", "", "error invalid-text: does not parse"),
		with("key not fetched", "{{ .usr }}", "", "error invalid-text: the key usr"),
		with("keys from outside", "{{ .usr }}", "dataFrom: [{}], "),
	})
}

func TestCronSchedules(t *testing.T) {
	var scenarios []scenario
	for schedule, valid := range map[string]bool{
		"*/5 1-3 * JAN mon": true, "@daily": true, "CRON_TZ=Europe/Oslo 0 1 * * *": true, "${WHEN}": true,
		"0 0 * * * *": false, "0 24 * * *": false, "0 0 * * 7": false, "TZ=UTC": false, "TZ=a TZ=b": false,
	} {
		s := scenario{name: schedule, head: files{shared: object("velero.io/v1", "Schedule", "s", "spec: {schedule: '"+schedule+"'}")}}
		if !valid {
			s.want = want("error invalid-text: " + schedule)
		}
		scenarios = append(scenarios, s)
	}
	expect(t, scenarios)
}

func TestUnlikelyQuantities(t *testing.T) {
	with := func(resources string, want ...string) scenario {
		return edited(resources, want, web, "          env:", "          resources: {"+resources+"}\n          env:")
	}
	expect(t, []scenario{
		with("limits: {memory: 256m}", "error unlikely-quantity: 256Mi"),
		with("limits: {memory: 512}", "error unlikely-quantity: 512Mi"),
		with("requests: {cpu: 100Mi}", "error unlikely-quantity: 100m"),
		with("limits: {memory: 1288490188800m, cpu: 250m}"),
		with("requests: {memory: 1, cpu: 4}"),
		with("limits: {memory: 0}"),
	})
}

// FuzzEmbeddedText wants any text to get an answer, and a query to be judged the same beside a comment or a string.
func FuzzEmbeddedText(f *testing.F) {
	for _, seed := range []string{`sum(up{a="("}[5m])`, "CRON_TZ=UTC */5 1-3 * * MON", "@every 1h", "[a]\nb = 1", "// c\n{a: 1}", "a: [b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) error{parseJSON, parseTOML, parseYAML, parseSchedule, parseScript, parseAlertTemplate} {
			if err := parse(text); err != nil && err.Error() == "" {
				t.Error("an error has no message")
			}
		}
		if (matchBrackets(text) == nil) != (matchBrackets("# (\n\"[\" "+text) == nil) {
			t.Error("a bracket in a comment or a string counts")
		}
	})
}
