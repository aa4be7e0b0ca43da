package terraform

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/pipelines/report"
)

// Two words that Job.Versions takes beside numbers.
const (
	// Current is the version that a root asks for.
	Current = "current"
	// Next is the first minor version after the one before it that is on PATH or, unless offline, released.
	Next = "next"
)

// CheckVersions refuses all but versions such as 1.9.8 and 1.9, tofu, tofu-VERSION, Current and Next.
func CheckVersions(versions []string) error {
	for _, text := range versions {
		if _, ok := parseStep(text); !ok && text != Current && text != Next {
			return fault.Usage("--terraform %s: want a version such as 1.9.8 or 1.9, tofu, tofu-VERSION, current or next", text)
		}
	}
	return nil
}

func parseStep(text string) (wish, bool) {
	name := ""
	if rest, ok := strings.CutPrefix(text, "tofu"); ok {
		if name, text = "tofu", strings.TrimPrefix(rest, "-"); text == "" {
			return wish{name: name}, true
		}
	}
	if _, err := version.NewVersion(text); err != nil {
		return wish{}, false
	}
	return newWish(name, text)
}

// step finds the program for one entry of a walk. With none to come, its version is nil.
func (v *verdict) step(ctx context.Context, text string, last program) (program, error) {
	own := v.root.wish()
	switch text {
	case Current:
		return v.program(ctx, own)
	case Next:
		var err error
		if last.version == nil {
			if last, err = v.program(ctx, own); err != nil {
				return last, err
			}
		}
		next, err := v.next(ctx, last)
		if next == nil {
			return program{}, err
		}
		own.name, text = last.name, next.String()
	}
	w, _ := parseStep(text) // CheckVersions has seen it.
	w.name = cmp.Or(w.name, own.name)
	return v.program(ctx, w)
}

// walk plans the root under each version in turn, up to the first that fails.
func (v *verdict) walk(ctx context.Context, versions []string) {
	if err := v.check(v.root); err != nil {
		v.tell(failed(err), nil)
		return
	}
	var last outcome
	var tried []string
	root, from := v.root, v.root.wish().exact
	for _, text := range versions {
		p, err := v.step(ctx, text, last.program)
		if err != nil {
			v.unjudged("not planned with "+text, err)
			break
		}
		if p.version == nil {
			v.skip(report.Skip{Why: "not planned with a newer Terraform: none is on PATH or known to be released"})
			continue
		}
		now := v.attemptWith(ctx, root, p, text != Current)
		if now.problems != nil {
			if root, now = v.upgrade(ctx, root, cmp.Or(from, p.version), now); root == nil {
				break
			}
		}
		if now.err != nil {
			v.unjudged("not planned with "+p.String(), now.err)
			break
		}
		if last.plan != nil && now.plan != nil {
			v.checkSame(last.plan, now.plan)
		}
		if last.program.version != nil {
			tried = append(tried, last.program.String())
		}
		last, from = now, p.version
	}
	if last.plan != nil {
		last.plan.Tried = tried
	} else if last.validated != "" {
		last.validated += " (tried: " + strings.Join(append(tried, last.program.String()), ", ") + ")"
	} else {
		return
	}
	v.tell(last, nil)
}

var requiredVersion = regexp.MustCompile(`(required_version"?\s*[=:]\s*")([^"\n]*)"`)

// admitProgram moves each required_version that would keep the program from being tried.
// It edits the files, since older versions do not let an override file do so.
func (s *sandbox) admitProgram() error {
	release := s.program.version.Segments()
	admit := func(setting []byte) []byte {
		match := requiredVersion.FindSubmatch(setting)
		if constraints, err := version.NewConstraint(string(match[2])); err != nil || constraints.Check(s.program.version.Core()) {
			return setting
		}
		return fmt.Appendf(nil, `%s>= %d.%d"`, match[1], release[0], release[1])
	}
	for _, m := range s.root.modules {
		for _, name := range m.files {
			content, err := s.files.ReadFile(name)
			if err == nil {
				err = s.files.WriteFile(name, requiredVersion.ReplaceAllFunc(content, admit), 0o600)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
