//go:build offline

package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"dagger/sebumi/internal/dagger"
)

const staging, production = "envs/staging/kustomization.yaml", "envs/production/kustomization.yaml"

func (e *engine) changed(changes *dagger.Changeset, want ...string) map[string]string {
	e.t.Helper()
	files := e.files(changes)
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
		e.t.Errorf("changed %q, want %q", got, want)
	}
	return files
}

func failsWith(t *testing.T, err error, wanted ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", wanted)
	}
	contains(t, err.Error(), wanted...)
}

func TestUpgrade(t *testing.T) {
	needsPrograms(t)
	e := connect(t)
	changes, err := open(demo(t, ""), settings{}).Upgrade(t.Context(), true, nil, "", newFile(t, demoVersions), "", false, false,
		"result",
		nil, false, "api", "", "", "", "0s", false, false, false, false)
	must(t, err)
	files := e.files(changes)
	for _, name := range []string{staging, production} {
		contains(t, files[name], "download/v1.1.0/", "newTag: 1.5.0")
	}
	contains(t, files["result/report.json"], `"held"`, "v2.0.0")
	contains(t, files["result/verdict"], "pass")
	if e.last().privileged {
		t.Error("the bare API server ran with privilege")
	}
}

func TestPromote(t *testing.T) {
	needsPrograms(t)
	e := connect(t)
	promote := func(version string) (*dagger.Changeset, error) {
		return open(demo(t, staging, "v1.0.0", version), settings{}).Promote(t.Context(), "staging", "production", nil, false,
			false, false, false, "",
			nil, false, "api", "", "", "", "0s", false, false, false, false)
	}
	changes, err := promote("v1.1.0")
	must(t, err)
	contains(t, e.changed(changes, production)[production], "download/v1.1.0/")
	_, err = promote("v2.0.0")
	failsWith(t, err, "sebumi: fail")
}

func TestBump(t *testing.T) {
	e := connect(t)
	changes, err := open(demo(t, ""), settings{}).Bump(t.Context(), []string{"acme/widget"}, "minor", newFile(t, demoVersions),
		"versions.json", false)
	must(t, err)
	contains(t, e.changed(changes, staging, "versions.json")[staging], "download/v1.1.0/", "newTag: 1.4.0")
}

func TestRenderAndSchema(t *testing.T) {
	e := connect(t)
	m := open(fixture("render/container-list-replaced"), settings{dir: "in"})
	render := func(m *Sebumi, stock bool) map[string]string {
		manifests, err := m.Render(t.Context(), []string{"."}, stock)
		must(t, err)
		return e.files(manifests)
	}
	aware := render(m, false)
	if len(aware) == 0 || maps.Equal(aware, render(m, true)) {
		t.Fatalf("the schema made no difference: %v", aware)
	}
	changes, err := m.Schema(t.Context(), nil)
	must(t, err)
	if taught := render(open(dag.Host().Directory(e.node(changes).path), settings{dir: "in"}), true); !maps.Equal(aware, taught) {
		t.Errorf("with the changeset, stock kustomize builds\n%v\nwant\n%v", taught, aware)
	}
}

func TestDiffTakesARevision(t *testing.T) {
	connect(t)
	m := open(demo(t, staging, "1.4.0", "1.5.0"), settings{})
	report, err := m.Diff(t.Context(), "HEAD", nil, false, false)
	must(t, err)
	contains(t, report.Summary, "storefront", "1.5.0")

	// Wrong usage has no verdict to return.
	m.NoFail = true
	_, err = m.Diff(t.Context(), "--nowhere", nil, false, false)
	failsWith(t, err, "exited with 2", `unknown revision "--nowhere"`)
}

func TestCheck(t *testing.T) {
	e := connect(t)
	head, base := fixture("upgrade/immutable-selector/head"), fixture("upgrade/immutable-selector/base")
	_, err := open(head, settings{}).Check(t.Context(), "", base, false, false, "", false)
	failsWith(t, err, "sebumi: fail", "immutable-field")
	container, err := open(head, settings{noFail: true}).Check(t.Context(), "", base, false, false, "", false)
	must(t, err)
	contains(t, e.files(container.Directory(reportDir))["verdict"], "fail")
	_, err = open(head, settings{}).Check(t.Context(), "", head, false, true, "", false)
	must(t, err)
}

func TestPlanGetsSecretsByTheEnvironment(t *testing.T) {
	needsPrograms(t)
	e := connect(t)
	const canary = "canary-7f3a9c41"
	source := dag.Directory().WithNewFile("main.tf", `terraform {
  backend "local" {}
}
variable "password" {
  validation {
    condition     = length(var.password) == 15
    error_message = "The secret did not arrive."
  }
}
resource "terraform_data" "login" { input = var.password }`)
	m := open(source, settings{token: dag.SetSecret("token", canary), dockerConfig: dag.SetSecret("config", canary)})
	report, err := m.WithSecret("TF_VAR_password", dag.SetSecret("password", canary)).Plan(t.Context(), "", nil, true, false, nil,
		true, false)
	must(t, err)
	contains(t, report.Summary, "terraform_data.login")
	if got, want := e.last().secrets,
		[]string{"GITHUB_TOKEN", dockerConfigDir + "/config.json", "TF_VAR_password"}; !slices.Equal(got, want) {
		t.Errorf("the secrets are %q, want %q", got, want)
	}
	if shown := slices.AppendSeq(slices.Concat(e.last().args, []string{report.Summary}),
		maps.Values(e.files(report.Files))); strings.Contains(strings.Join(shown, "\n"), canary) {
		t.Errorf("a secret is in the command line or the report: %q", shown)
	}
}

func verify(t *testing.T, m *Sebumi, cluster string) (*Report, error) {
	return m.Verify(t.Context(), "", fixture("upgrade/immutable-selector/base"), false, false, cluster, "", "", "", "0s", false,
		false, false)
}

func TestVerifyGivesReportAndVerdictInOneRun(t *testing.T) {
	needsPrograms(t)
	e := connect(t)
	report, err := verify(t, open(fixture("upgrade/immutable-selector/head"), settings{noFail: true}), "api")
	must(t, err)
	failsWith(t, report.Check(), "sebumi: fail", "spec.selector")
	files := e.files(report.Files)
	contains(t, files["report.json"], `"depth": "api"`, "immutable-field")
	if files["verdict"] != "fail\n" || report.ExitCode != 1 || len(e.execs) != 1 {
		t.Errorf("verdict %q and exit code %d, from %d execs", files["verdict"], report.ExitCode, len(e.execs))
	}
	e.changed(report.Changes)
}

func TestVerifyOnKindStartsItsOwnDaemon(t *testing.T) {
	e := connect(t)
	m := open(fixture("upgrade/immutable-selector/head"), settings{})
	_, err := verify(t, m, "kind")
	failsWith(t, err, "sebumi: inconclusive", "the stand-in for docker starts nothing")
	run := e.last()
	contains(t, run.stderr, "removed the stale node")
	if len(e.execs) != 1 || !run.privileged || run.image != runImage || run.caches["/var/lib/docker"] != "PRIVATE" {
		t.Errorf("%d execs, the last being %+v", len(e.execs), run)
	}
	_, err = verify(t, m.WithVariable("BROKEN_DAEMON", "cannot enter cgroupv2"), "kind")
	failsWith(t, err, "sebumi: inconclusive", "Docker did not start", "cannot enter cgroupv2")
}

func TestReview(t *testing.T) {
	needsPrograms(t)
	connect(t)
	_, err := open(demo(t, staging, "v1.0.0", "v2.0.0"), settings{format: "markdown"}).Review(t.Context(), "", nil, false, false,
		nil, false, "api", "", "", "", "0s", false, false, false, 0, false, false)
	failsWith(t, err, "sebumi: fail", "immutable-field")
}

func TestNightlyMergesItsParts(t *testing.T) {
	needsPrograms(t)
	e := connect(t)
	nightly := func(s settings, shards int) (*Report, error) {
		return open(demo(t, ""), s).Nightly(t.Context(), shards, []string{"current"}, []string{"current"}, false, nil, false,
			false, false,
			[]string{"acme/widget"}, "minor", newFile(t, demoVersions), "", false, false, "api", "", "", "0s", false)
	}
	report, err := nightly(settings{}, 2)
	must(t, err)
	files := e.files(report.Files)
	contains(t, files["report.json"], "envs/staging", "envs/production", "infra/staging", "infra/production")
	contains(t, files["upgrade/report.json"], `"applied"`)
	contains(t, e.changed(report.Changes, staging)[staging], "download/v1.1.0/")
	if len(e.execs) != 6 {
		t.Errorf("%d execs, want two for each shard, the merge and the upgrade", len(e.execs))
	}
	_, err = nightly(settings{}, 0)
	failsWith(t, err, "--shards")
	_, err = nightly(settings{shard: "1/2"}, 2)
	failsWith(t, err, "leave --shard out")
}

func TestANightTakesTheWorseVerdict(t *testing.T) {
	e := connect(t)
	codes := map[string]int{"pass": 0, "fail": 1, "inconclusive": 3}
	for _, c := range [][3]string{{"pass", "pass", "pass"}, {"pass", "inconclusive", "inconclusive"},
		{"inconclusive", "pass", "inconclusive"},
		{"fail", "inconclusive", "fail"}, {"inconclusive", "fail", "fail"}} {
		night := &Report{Verdict: c[0], ExitCode: codes[c[0]], Files: dag.Directory()}
		night.addUpgrade(&Report{Verdict: c[1], ExitCode: codes[c[1]], Files: dag.Directory()})
		if got := e.files(night.Files)["verdict"]; got != c[2]+"\n" || night.ExitCode != codes[c[2]] {
			t.Errorf("%s and %s give %q and exit code %d", c[0], c[1], got, night.ExitCode)
		}
	}
}

func TestTheBuildIsCachedAndTheRunIsNot(t *testing.T) {
	e := connect(t)
	m := New(fixture("upgrade/image-bump/head"), "", "", "", true, 0, "", false, false, nil, nil, nil, nil, nil, "", false, "")
	for range 2 {
		apps, err := m.List(t.Context(), false)
		must(t, err)
		contains(t, apps, "Apps")
	}
	if len(e.execs) != 3 {
		t.Fatalf("%d execs, want one build and two runs", len(e.execs))
	}
	if build := e.execs[0]; build.image != goImage || len(build.caches) != 2 || e.last().caches[cacheDir] == "" {
		t.Errorf("a cache is missing from %+v or %+v", build, e.last())
	}
}

func TestAContainerOfOnesOwn(t *testing.T) {
	e := connect(t)
	own := dag.Container().From("example.com/own").WithFile("/usr/local/bin/sebumi", dag.Host().File(binary))
	_, err := New(fixture("upgrade/image-bump/head"), "", "", "", true, 0, "", false, false, nil, nil, nil, nil, own,
		"", false, "").List(t.Context(), false)
	must(t, err)
	if len(e.execs) != 1 || e.last().image != "example.com/own" {
		t.Errorf("%d execs, the last in %s", len(e.execs), e.last().image)
	}
}

func TestTheDockerfileHasTheSameImages(t *testing.T) {
	contains(t, read(t, "../Dockerfile"), " "+goImage+" ", "FROM "+runImage+"\n")
}
