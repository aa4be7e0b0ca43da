package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/sebumi/sebumi/pipelines/report"
)

// baseline is the check that teams script. It builds the nearest kustomization or chart above each changed file, or takes
// the file as it is, and gives the result to kubeconform. A failure that the parent commit has too does not count.
func baseline(dir string, c commit) outcome {
	o, failed := outcome{verdict: report.Pass}, map[string]string{}
	checkOut(dir, c.id)
	files := strings.Fields(git(dir, "diff", "--name-only", "--diff-filter=d", c.id+"^", c.id, "--", "*.yaml", "*.yml", "*.tpl"))
	results := map[string]string{}
	for _, file := range files {
		command := strings.Join(builder(dir, file), " ")
		if _, known := results[command]; !known {
			results[command] = validate(dir, builder(dir, file))
		}
		if results[command] != "" {
			failed[file] = command
		}
	}
	checkOut(dir, c.id+"^")
	for file, command := range failed {
		words := strings.Fields(command)
		if _, err := os.Stat(filepath.Join(dir, words[len(words)-1])); err != nil || validate(dir, words) == "" {
			o.verdict, o.places, o.detail = report.Fail, append(o.places, file), fmt.Sprintf("%s: %.300q", command, results[command])
		}
	}
	return o
}

func checkOut(dir, revision string) {
	git(dir, "read-tree", revision)
	git(dir, "clean", "-fdxq")
	_ = exec.Command("git", "-C", dir, "checkout-index", "-afq").Run() // A partial clone lacks its largest files.
}

// builder gives the command that prints the manifests to which a file belongs. Its last word is a path.
func builder(root, file string) []string {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if _, err := os.Stat(filepath.Join(root, dir, "Chart.yaml")); err == nil {
			return []string{"helm", "template", dir}
		}
		if _, err := os.Stat(filepath.Join(root, dir, "kustomization.yaml")); err == nil {
			return []string{"kustomize", "build", "--load-restrictor=LoadRestrictionsNone", dir}
		}
	}
	return []string{"cat", file}
}

// validate returns what is wrong, or "".
func validate(dir string, command []string) string {
	var complaints bytes.Buffer
	build := exec.Command(command[0], command[1:]...)
	build.Dir, build.Stderr = dir, &complaints
	manifests, err := build.Output()
	if err != nil {
		return err.Error() + ": " + complaints.String()
	}
	if !bytes.Contains(manifests, []byte("apiVersion:")) {
		return ""
	}
	args := []string{"-strict", "-ignore-missing-schemas", "-skip", "Secret"} // SOPS adds a field to Secrets.
	for location := range strings.FieldsSeq(*schemas) {
		args = append(args, "-schema-location", location)
	}
	check := exec.Command("kubeconform", args...)
	check.Stdin = bytes.NewReader(manifests)
	if out, err := check.CombinedOutput(); err != nil {
		return err.Error() + ": " + string(out)
	}
	return ""
}
