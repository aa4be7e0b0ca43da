package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sebumi/sebumi/internal/testkit/testenv"
	"github.com/sebumi/sebumi/pipelines/report"
)

// TestCases judges each fixtures/cases/KIND/NAME/head against its base, and compares the report with want.json.
// A case runs at the cheapest depth that sees its fault, so most need no cluster.
func TestCases(t *testing.T) {
	wants, err := filepath.Glob(testenv.Path("fixtures", "cases", "*", "*", "want.json"))
	verifyMust(t, err)
	for _, file := range wants {
		dir := filepath.Dir(file)
		t.Run(filepath.Base(filepath.Dir(dir))+"/"+filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			var want verifyWant
			text, err := os.ReadFile(file)
			verifyMust(t, err)
			verifyMust(t, json.Unmarshal(text, &want))
			args := append(caseCommand(t, dir, want.Needs), "-C", "head", "--base-dir", "base", "--offline", "--format", "json")
			out := sebumi(t, testenv.Copy(t, strings.TrimPrefix(dir, testenv.Path("fixtures"))), args...)
			result := out.report(t)
			if result.Verdict != want.Verdict {
				t.Fatalf("want %s, got %s", want.Verdict, out)
			}
			errors := slices.DeleteFunc(result.Findings, func(f report.Finding) bool { return f.Severity != report.Error })
			for _, word := range append(want.Mentions, want.Object) {
				if !strings.Contains(strings.ToLower(fmt.Sprint(errors)), strings.ToLower(word)) {
					t.Errorf("no error mentions %q: %s", word, out)
				}
			}
		})
	}
}

func caseCommand(t *testing.T, dir string, needs report.Depth) []string {
	if needs != report.Static {
		testenv.Sim(t)
		return []string{"review", "--cluster", string(needs), "--settle", "0s"}
	}
	if strings.HasPrefix(filepath.Base(dir), "terra") {
		testenv.Program(t, "terraform")
		return []string{"plan"}
	}
	return []string{"check"}
}

func TestValuesThatNoReleaseReads(t *testing.T) {
	dir := committed(t, files{"web/kustomization.yaml": "resources: [all.yaml]", "web/all.yaml": workload("web", "example.com/web:1.0.0"),
		"install/values.yaml": "replicas: 1"})
	testenv.Write(t, dir, files{"install/values.yaml": "replicas: 2"})
	result := sebumi(t, dir, "check", "--base", "HEAD", "--offline", "--format", "json").report(t)
	if len(result.Findings) != 1 || result.Findings[0].Rule != report.RuleNotDeployed || result.Verdict != report.Pass {
		t.Errorf("got %s with %+v", result.Verdict, result.Findings)
	}
}
