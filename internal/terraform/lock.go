package terraform

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/sebumi/sebumi/internal/progress"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

func lockEntries(content []byte) hcl.Blocks {
	body, _, _ := parse(lockFile, content) // Terraform reports a lock file that is broken.
	return blocks(body, "provider", 1)
}

// unlock drops providers from the copy's lock file, and reports whether it held any.
func (s *sandbox) unlock(providers []string) bool {
	content, _ := s.files.ReadFile(s.name(lockFile)) // One that is missing holds none.
	dropped := false
	for _, entry := range slices.Backward(lockEntries(content)) {
		if body, ok := entry.Body.(*hclsyntax.Body); ok && slices.Contains(providers, entry.Labels[0]) {
			content = slices.Delete(content, entry.DefRange.Start.Byte, body.SrcRange.End.Byte)
			s.stale, dropped = append(s.stale, shortSource(entry.Labels[0])), true
		}
	}
	return dropped && s.files.WriteFile(s.name(lockFile), content, 0o600) == nil
}

// pins gives the constraints on each provider, and under "" the versions of the modules, which bring their own.
func (r *Root) pins() map[string]string {
	pins := map[string]string{}
	for _, m := range r.modules {
		for source, constraint := range m.needs() {
			pins[source] += constraint
		}
		for _, c := range m.calls {
			pins[""] += c.source + c.version
		}
	}
	return pins
}

// bumped lists the providers in a root's lock file whose constraints differ from those of before.
// If a module was bumped that may be any of them, and modules is set.
func (j Job) bumped() (providers []string, modules bool) {
	before, after := j.Base, j.Head
	name := path.Join(after.Path, lockFile)
	content, err := after.tree.ReadFile(name)
	if _, tracked := slices.BinarySearch(after.tree.Files(), name); err != nil || !tracked {
		return nil, false
	}
	old, now := before.pins(), after.pins()
	for _, entry := range lockEntries(content) {
		if source := shortSource(entry.Labels[0]); old[source] != now[source] {
			providers = append(providers, source)
		}
	}
	return providers, old[""] != now[""]
}

// NeedsLock reports whether the change may have left a committed lock file behind.
func (j Job) NeedsLock() bool {
	if j.Base == nil || j.Head == nil || len(j.Files) == 0 {
		return false
	}
	providers, modules := j.bumped()
	return len(providers) > 0 || modules
}

// RefreshLock has Terraform rewrite a root's lock file after a bump. Where it cannot, the finding says that it is stale.
func (r *Runner) RefreshLock(ctx context.Context, job Job) ([]tree.Edit, []report.Finding) {
	after := job.Head
	defer progress.Done(ctx, "terraform", after.Name())
	providers, _ := job.bumped()
	content, err := r.relock(ctx, after, providers)
	if err == nil {
		return []tree.Edit{after.tree.Put(path.Join(after.Path, lockFile), string(content))}, nil
	}
	why := "it was not refreshed: " + r.reason(err.Error())
	finding := staleLock(after, providers, why)
	if len(providers) == 0 {
		finding.Message = "the lock file may be stale for the providers of a module that was bumped: " + why
	}
	return nil, []report.Finding{finding}
}

func (r *Runner) relock(ctx context.Context, root *Root, bumped []string) ([]byte, error) {
	mirror := providerMirror()
	if r.Offline && !strings.HasPrefix(mirror, "-fs-mirror") {
		return nil, errors.New("that needs a connection, or a filesystem_mirror in Terraform's CLI configuration")
	}
	if err := r.check(root); err != nil {
		return nil, err
	}
	p, err := r.program(ctx, root.wish())
	if err != nil {
		return nil, err
	}
	s, err := r.open(root, p)
	if err != nil {
		return nil, err
	}
	defer s.close()
	old, _ := root.tree.ReadFile(s.name(lockFile)) // Job.bumped has read it.
	if err := s.init(ctx, false); err != nil {
		return nil, err
	}
	req, err := s.lockRequest(old, bumped)
	if err != nil || len(req.Providers) == 0 {
		return old, err
	}
	if mirror != "" {
		req.Flags = append(req.Flags, mirror)
	}
	if _, err := s.run(ctx, req); err != nil {
		return nil, err
	}
	content, err := s.files.ReadFile(s.name(lockFile))
	if bytes.Contains(old, []byte("\r\n")) {
		content = bytes.ReplaceAll(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte("\r\n"))
	}
	return content, err
}

// lockRequest asks for the providers that were bumped, and those that init dropped or added.
func (s *sandbox) lockRequest(old []byte, bumped []string) (request, error) {
	covered := map[string]int{}
	for _, entry := range lockEntries(old) {
		covered[entry.Labels[0]] = 0
		if hashes := attributes(entry.Body)["hashes"]; hashes != nil {
			covered[entry.Labels[0]] = strings.Count(strings.Join(literals(hashes.Expr), " "), "h1:")
		}
	}
	req := request{Command: "lock"}
	now, err := s.files.ReadFile(s.name(lockFile))
	for _, entry := range lockEntries(now) {
		address := entry.Labels[0]
		platforms, known := covered[address]
		if known && !slices.Contains(slices.Concat(bumped, s.stale), shortSource(address)) {
			continue
		}
		// The file does not say which platforms it covers, and a guess would break the others.
		if platforms > 1 && len(s.Settings.Platforms) == 0 {
			return req, fmt.Errorf("it covers %d platforms: name them under `terraform.platforms` in sebumi.yaml", platforms)
		}
		req.Providers = append(req.Providers, address)
	}
	platforms := s.Settings.Platforms
	if len(platforms) == 0 {
		platforms = []string{runtime.GOOS + "_" + runtime.GOARCH}
	}
	for _, platform := range platforms {
		req.Flags = append(req.Flags, "-platform="+platform)
	}
	return req, err
}

// providerMirror gives the flag for the mirror that Terraform's CLI configuration takes all providers from, or "".
// `providers lock` does not read that configuration itself.
func providerMirror() string {
	home, _ := os.UserHomeDir() // With no home there is no such file.
	content, _ := os.ReadFile(cmp.Or(os.Getenv("TF_CLI_CONFIG_FILE"), filepath.Join(home, ".terraformrc")))
	body, _, _ := parse("terraformrc", content)
	for _, installation := range blocks(body, "provider_installation", 0) {
		if len(blocks(installation.Body, "direct", 0)) > 0 {
			break
		}
		for _, mirror := range blocks(installation.Body, "filesystem_mirror", 0) {
			return "-fs-mirror=" + text(attributes(mirror.Body), "path")
		}
		for _, mirror := range blocks(installation.Body, "network_mirror", 0) {
			return "-net-mirror=" + text(attributes(mirror.Body), "url")
		}
	}
	return ""
}

func staleLock(root *Root, providers []string, consequence string) report.Finding {
	return report.Finding{Rule: "stale-lock", Severity: report.Warning, App: root.Path, File: path.Join(root.Path, lockFile),
		Message: "the lock file is stale for " + strings.Join(providers, ", ") + ": " + consequence,
		Fix:     "in the root, run `terraform init -upgrade`, then `terraform providers lock` with a -platform for each platform in use"}
}
