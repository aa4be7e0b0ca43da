package rehearse

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/pipelines/report"
)

func (st *step) command(ctx context.Context, c config.Command) {
	what := "the command `" + strings.Join(c.Run, " ") + "`"
	if st.shallow && c.Depth == string(report.Kind) {
		st.needsPods(what)
		return
	}
	st.say(ctx, "running %s", what)
	output, err := st.execute(ctx, c)
	if err == nil {
		return
	}
	p := problem{rule: "command-failed", message: fmt.Sprintf("%s failed: %v", what, err), fix: "see its output"}
	if !errors.As(err, new(*exec.ExitError)) {
		p.outside, p.fix = true, "install the program, or change verify.commands"
	}
	if output != "" {
		p.evidence = []report.Evidence{st.attach("command", "output", output)}
	}
	st.fail(p)
}

// execute runs a command in a copy of the trusted tree, so that the scripts which it names are the trusted ones too.
func (st *step) execute(ctx context.Context, c config.Command) (string, error) {
	home, err := st.cluster.TempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	dir := filepath.Join(home, "repository")
	if err := errors.Join(os.Mkdir(dir, 0o700), st.opts.Trusted.Export(dir, st.opts.Trusted.Files())); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, st.timeout)
	defer cancel()
	output := &tail{}
	cmd := exec.CommandContext(ctx, c.Run[0], c.Run[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, output, output, time.Second
	cmd.Env = []string{"HOME=" + home, "SEBUMI_APP=" + st.name, "SEBUMI_DEPTH=" + string(st.cluster.Depth)}
	for _, name := range append([]string{"PATH"}, c.Env...) {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+st.cluster.Kubeconfig)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err = cmd.Run()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Whatever it left running, such as a port-forward.
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("stopped after %s: %w", st.timeout, err)
	}
	return strings.TrimSpace(string(output.text)), err
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > 2*savedBytes {
		t.text = slices.Clone(t.text[len(t.text)-savedBytes:])
	}
	return len(p), nil
}
