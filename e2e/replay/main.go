// Replay measures sebumi on commits of public repositories whose outcome is known. docs/replay.md has the method.
// The labels in commits.tsv and set-aside.tsv are model-labelled.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/pipelines/report"
)

//go:embed commits.tsv
var forWork string

//go:embed set-aside.tsv
var notForWork string

var (
	binary   = flag.String("sebumi", "bin/sebumi", "the program to measure")
	clones   = flag.String("clones", "", "the directory that holds a clone of each repository, as OWNER/NAME")
	setAside = flag.Bool("set-aside", false, "take the commits of set-aside.tsv, which are not for working on")
	only     = flag.String("only", "", "take the labelled lines that match this regular expression")
	settings = flag.String("settings", "", "a sebumi.yaml to use, such as one with mirrors on loopback; without it, runs are offline")
	schemas  = flag.String("baseline", "", "measure kubeconform in place of sebumi, with these schema locations, between spaces")
)

type commit struct{ repository, id, label, cause, visibility, file string }

// outcome is sebumi's answer on one commit.
type outcome struct {
	verdict report.Verdict
	// places are the files of its errors. network is set if it lacked only something that must be downloaded.
	places  []string
	network bool
	// silent is set for a pass that judged nothing and did not say so.
	silent bool
	detail string
}

// share counts how many of some commits have an outcome.
type share struct{ some, all int }

func (s *share) add(counts, has bool) {
	if counts {
		if s.all++; has {
			s.some++
		}
	}
}

func main() {
	flag.Parse()
	var caught, alarms, undecided, silent, network, runtime share
	labels := forWork
	if *setAside {
		labels = notForWork
	}
	for _, line := range strings.Split(strings.TrimSpace(labels), "\n")[1:] {
		f := append(strings.Split(line, "\t"), "", "", "")
		c := commit{f[0], f[1], f[2], f[3], f[4], f[5]}
		if !regexp.MustCompile(*only).MatchString(line) {
			continue
		}
		o := judge(c)
		// An error counts if it points into the directory of the file at fault.
		right := o.verdict == report.Fail &&
			slices.ContainsFunc(o.places, func(file string) bool { return path.Dir(file) == path.Dir(c.file) })
		fmt.Printf("%s %.10s %s %s %s: %s right=%t network=%t silent=%t %s\n", c.repository, c.id, c.label, c.visibility, c.cause,
			o.verdict, right, o.network, o.silent, o.detail)
		network.add(true, o.network)
		caught.add(c.visibility == "visible" && !o.network, right)
		runtime.add(c.visibility == "runtime" && !o.network, o.verdict == report.Fail)
		alarms.add(c.label == "good", o.verdict == report.Fail)
		undecided.add(!o.network, o.verdict == report.Inconclusive)
		silent.add(o.verdict == report.Pass, o.silent)
	}
	for _, row := range []struct {
		name string
		share
	}{
		{"Visible faults that fail, for the right reason", caught}, {"Faults that need a running pod, and fail", runtime},
		{"Good commits that fail", alarms}, {"No verdict, of those that need no network", undecided},
		{"Passes that judged nothing and did not say so", silent}, {"Commits that need a download, counted apart", network},
	} {
		fmt.Printf("| %s | %d of %d |\n", row.name, row.some, row.all)
	}
}

// judge reviews a commit in a clone of its own that shares the objects, so that the settings touch nobody's checkout.
func judge(c commit) outcome {
	dir, err := os.MkdirTemp("", "sebumi-replay-")
	must(err)
	defer os.RemoveAll(dir)
	git(".", "clone", "-q", "--shared", "--no-checkout", filepath.Join(*clones, c.repository), dir)
	git(dir, "remote", "set-url", "origin", "https://github.com/"+c.repository)
	if *schemas != "" {
		return baseline(dir, c)
	}
	args := []string{"-C", dir, "replay", c.id, "--commits", "1", "--format", "json", "--offline"}
	if *settings != "" {
		text, err := os.ReadFile(*settings)
		must(err)
		must(os.WriteFile(filepath.Join(dir, "sebumi.yaml"), text, 0o644))
		args = args[:len(args)-1]
	}
	out, err := exec.Command(*binary, args...).Output()
	var r report.Report
	if err != nil || json.Unmarshal(out, &r) != nil {
		return outcome{verdict: report.Inconclusive, detail: "no report"}
	}
	got := r.Replay.Commits[0]
	o := outcome{verdict: got.Verdict, silent: got.Apps+got.Warnings == 0, detail: fmt.Sprintf("%s %.300q", got.Reason, got.Why)}
	// Only a registry can tell that an image does not exist.
	o.network = got.Reason == report.ReasonOffline || got.Reason == report.ReasonUnavailable ||
		got.Reason == report.ReasonNoCredentials ||
		c.cause == "image" && c.visibility == "visible" && got.Verdict != report.Fail
	for _, f := range r.Findings {
		o.places, o.detail = append(o.places, f.File), o.detail+fmt.Sprintf("\n  %s %s %s: %.300q", f.Rule, f.File, f.Object, f.Message)
	}
	return o
}

func git(dir string, args ...string) string {
	out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput()
	if err != nil {
		log.Fatalf("git %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
