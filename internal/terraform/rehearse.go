package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sebumi/sebumi/pipelines/report"
)

// Cluster is a throwaway cluster.
type Cluster struct {
	// Kubeconfig is the content of a file that reaches it.
	Kubeconfig []byte
	Depth      report.Depth
	Kubernetes string
	Delete     func() error
}

// rehearsal is the throwaway state and cluster that the base and the head of one root share.
type rehearsal struct {
	dir string
	// unwatched lists the workloads whose rollout is not waited for, since no pod runs.
	unwatched []string
	began     time.Time
	timeline  []report.Span
}

// spent ends a phase, which began where the last one ended.
func (h *rehearsal) spent(phase string, err error) {
	span := report.Span{Phase: phase, End: time.Since(h.began).Seconds(), Failed: err != nil}
	if len(h.timeline) > 0 {
		span.Start = h.timeline[len(h.timeline)-1].End
	}
	h.timeline = append(h.timeline, span)
}

func (h *rehearsal) kubeconfig() string { return filepath.Join(h.dir, "kubeconfig") }

// environ leaves a command that runs providers with no credential but the cluster's. init runs none, and may need those of registries.
func (h *rehearsal) environ(command string, environ, own []string) []string {
	if command == "init" {
		return environ
	}
	kept := slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		return !isNamed(variable, []string{"PATH", "TMPDIR", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR", "TFENV_ROOT", "TFENV_CONFIG_DIR"})
	})
	own = slices.DeleteFunc(slices.Clone(own), func(variable string) bool { return !isNamed(variable, []string{"TF_VAR_*", "TF_CLI_ARGS*"}) })
	return slices.Concat(kept, own, []string{"HOME=" + h.dir, "KUBECONFIG=" + h.kubeconfig(), "KUBE_CONFIG_PATH=" + h.kubeconfig()})
}

// Rehearse applies a root's base to a throwaway cluster, applies its head over it, and requires the next plan to be empty.
// It starts the cluster only once it knows that both sides can reach nothing else.
func (r *Runner) Rehearse(ctx context.Context, job Job, start func(context.Context) (*Cluster, error)) (*report.Report, error) {
	v := r.newVerdict(job)
	if err := v.rehearse(ctx, job, start); err != nil {
		v.unjudged("not rehearsed", err)
	}
	return v.finish(ctx)
}

func (v *verdict) rehearse(ctx context.Context, job Job, start func(context.Context) (*Cluster, error)) (err error) {
	dir, err := os.MkdirTemp(v.scratch, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	h := &rehearsal{dir: dir}
	var base *sandbox
	var baseErr error
	if job.Base != nil && refuse(job.Head, job.Head.modules) == nil {
		// The head says what may run, since the change that opts in has a base that does not.
		old := *job.Base
		old.Settings.AllowProviders = slices.Concat(old.Settings.AllowProviders, job.Head.Settings.AllowProviders)
		if base, baseErr = v.stage(ctx, &old, h); baseErr == nil {
			defer base.close()
		}
	}
	head, err := v.stage(ctx, job.Head, h)
	if err != nil {
		return v.headFailed("", err, failed(baseErr).problems)
	}
	defer head.close()
	if baseErr != nil {
		return v.baseFailed(baseErr)
	}
	h.began = time.Now()
	cluster, err := start(ctx)
	h.spent("cluster", err)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Delete()) }()
	if err := os.WriteFile(h.kubeconfig(), cluster.Kubeconfig, 0o600); err != nil {
		return err
	}
	if err := v.applyBoth(ctx, base, head, cluster.Depth); err != nil {
		return err
	}
	v.Rehearsals = append(v.Rehearsals, report.Rehearsal{Depth: cluster.Depth, Kubernetes: cluster.Kubernetes, Apps: []string{v.root.Path}, Timeline: h.timeline})
	return nil
}

func (v *verdict) applyBoth(ctx context.Context, base, head *sandbox, depth report.Depth) error {
	var unsettled []report.Change
	if base != nil {
		_, next, err := base.converge(ctx, depth)
		base.rehearsal.spent("base", err)
		if err != nil {
			return v.baseFailed(err)
		}
		unsettled = slices.Concat(next.Changes, next.Outputs)
	}
	v.Depth = depth
	plan, next, err := head.converge(ctx, depth)
	head.rehearsal.spent("head", err)
	if plan != nil {
		plan.Rehearsed = true
		v.record(plan)
	}
	if err != nil {
		return v.headFailed("on the throwaway cluster: ", err, nil)
	}
	for _, c := range slices.Concat(next.Changes, next.Outputs) {
		finding := v.about(c, report.Finding{Rule: "plan-not-empty", Severity: report.Error,
			Message: "right after it was applied, the next plan would " + describe(c),
			Fix:     "set the value that the cluster keeps, or list the attribute under ignore_changes"})
		if slices.ContainsFunc(unsettled, func(old report.Change) bool { return old.Address == c.Address && describe(old) == describe(c) }) {
			finding.Severity, finding.Existing = report.Warning, true
		}
		v.find(finding)
	}
	if names := head.rehearsal.unwatched; len(names) > 0 {
		v.skip(report.Skip{Why: "a bare API server runs no pod, so nothing waited for " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "), Unverified: true})
	}
	return nil
}

func (v *verdict) baseFailed(err error) error {
	return fmt.Errorf("its base cannot be applied: %s", v.reason(err.Error()))
}

// headFailed blames the change for what is its fault, and returns what is not.
func (v *verdict) headFailed(prefix string, err error, existing problems) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		v.find(report.Finding{Rule: "rehearsal-refused", Severity: report.Warning, File: refused.file, Line: refused.line, Message: refused.what, Fix: refused.fix})
		return errors.New("refused, since " + refused.what)
	}
	found := failed(err).problems
	if found == nil || found.outside(noValue) || prefix == "" && found.outside(noConnection) {
		return err
	}
	if v.blame("terraform-rehearsal", prefix, found, existing) {
		return errors.New("it fails in the base too")
	}
	return nil
}

// stage makes a copy that has its modules and providers, and can reach only the throwaway cluster.
func (r *Runner) stage(ctx context.Context, root *Root, h *rehearsal) (*sandbox, error) {
	if err := cmp.Or(r.check(root), refuse(root, root.modules)); err != nil {
		return nil, err
	}
	p, err := r.program(ctx, root.wish())
	if err != nil {
		return nil, err
	}
	if p.before("0.12") {
		return nil, fmt.Errorf("%s cannot give a plan as JSON", p)
	}
	s, err := r.open(root, p)
	if err != nil {
		return nil, err
	}
	s.rehearsal = h
	// Attachments are filled in, but a rehearsal's providers get no secret.
	if len(root.Settings.DecryptionTargets) == 0 {
		err = s.fillTargets()
	}
	if err == nil {
		err = s.confine(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// converge plans, applies that plan, and plans again.
func (s *sandbox) converge(ctx context.Context, depth report.Depth) (applied, next *preview, err error) {
	if depth == report.API {
		err = s.waitForNoPod()
	}
	// This init sees the state that the base left, which may need providers that the head has dropped.
	if err == nil {
		err = s.init(ctx, true)
	}
	if err == nil {
		err = s.selectWorkspace(ctx)
	}
	if err == nil {
		applied, err = s.plan(ctx)
	}
	if err == nil {
		_, err = s.run(ctx, request{Command: "apply", Argument: s.planFile(), Flags: withoutFlags(s.flags("apply"), "var", "var-file", "target", "refresh")})
	}
	if err == nil {
		next, err = s.plan(ctx)
	}
	return applied, next, err
}
