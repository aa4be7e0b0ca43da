package e2e

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/sebumi/sebumi/internal/testkit/testenv"
	"github.com/sebumi/sebumi/pipelines/report"
)

// Each run is a process of its own, so that only the cache on disk can answer for it.
func TestAWarmCacheChangesNoCheck(t *testing.T) {
	// The first text of each file is that of the base. Some of the others change the selector, or do not render.
	deployment := strings.ReplaceAll(workload("web", "example.com/web:{{ .Values.tag }}"), "app: web", `app: {{ include "label" . }}`)
	texts := [][]string{
		{"chart/values.yaml", "{tag: 1.0.0, label: web}", "{tag: 1.1.0, label: web}", "{tag: 1.0.0, label: other}"},
		{"chart/templates/_label.tpl", `{{ define "label" }}{{ .Values.label }}{{ .Files.Get "suffix" }}{{ end }}`,
			`{{ define "label" }}web{{ end }}`, `{{ define "label" }}{{ .Chart.Name }}{{ end }}`},
		{"chart/suffix", "", "-new"},
		{"chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}", "{apiVersion: v2, name: shop, version: 1.0.0}"},
		{"chart/values.schema.json", "{}", `{"properties": {"tag": {"const": "1.0.0"}}}`},
		{"api/all.yaml", workload("api", "example.com/api:1.0.0"), workload("api", "example.com/api:1.1.0")},
		{"api/kustomization.yaml", "resources: [all.yaml]", "{resources: [all.yaml], commonLabels: {team: a}}",
			"resources: [all.yaml, more.yaml]"},
		{"api/more.yaml", workload("more", "example.com/more:1.0.0"), workload("api", "example.com/api:1.0.0")},
	}
	content := files{"chart/templates/web.yaml": deployment}
	for _, file := range texts {
		content[file[0]] = file[1]
	}
	dir, cache, random := committed(t, content), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	seen := map[report.Verdict]bool{}
	for range 16 {
		// One edit at a time leaves most entries of the cache to be found, rightly or not.
		file := texts[random.IntN(len(texts))]
		edit := files{file[0]: file[1+random.IntN(len(file)-1)]}
		if random.IntN(3) == 0 {
			testenv.Write(t, dir, content)
		}
		testenv.Write(t, dir, edit)
		// What git has a hash for is remembered by that hash.
		if random.IntN(2) == 0 {
			testenv.Git(t, dir, "add", ".")
		}
		warm := judged(t, dir, "check", "--base", "HEAD", "--offline", "--cache-dir", cache)
		cold := judged(t, dir, "check", "--base", "HEAD", "--offline", "--no-cache")
		if seen[cold.Verdict] = true; !reflect.DeepEqual(warm, cold) {
			t.Fatalf("after %v the cache gives\n%+v\nand not\n%+v", edit, warm, cold)
		}
	}
	if !seen[report.Pass] || !seen[report.Fail] {
		t.Error("the edits do not reach both verdicts: " + fmt.Sprint(seen))
	}
}
