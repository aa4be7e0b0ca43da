package pipelines

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sebumi/sebumi/internal/git"
	"github.com/sebumi/sebumi/internal/starter"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

// Init writes those of a sebumi.yaml and three workflows that the repository lacks.
// action is what the workflows give as `uses`. Empty leaves a placeholder, with a warning.
func Init(ctx context.Context, opts Options, action string) (*report.Report, error) {
	action = cmp.Or(action, starter.NoAction)
	if err := starter.CheckAction(action); err != nil {
		return nil, err
	}
	return start(ctx, "init", opts, func(ctx context.Context, r *run) (*report.Report, error) {
		found, err := r.survey(ctx)
		if err != nil {
			return nil, err
		}
		files, err := starter.Files(found, action)
		if err != nil {
			return nil, err
		}
		result := &report.Report{}
		var edits []tree.Edit
		for _, file := range files {
			if why := r.whyNotCreate(ctx, file.Path); why != "" {
				result.Skipped = append(result.Skipped, report.Skip{What: file.Path, Why: why})
				continue
			}
			edits = append(edits, r.working.Put(file.Path, file.Content))
			if before, _, open := strings.Cut(file.Content, starter.NoAction); open {
				result.Findings = append(result.Findings, report.Finding{
					Rule: "action-not-named", Severity: report.Warning, File: file.Path, Line: strings.Count(before, "\n") + 1,
					Message: "the workflow cannot run until it names the action",
					Fix:     "replace " + starter.NoAction + " with the repository and the commit of your copy of sebumi, as --action does",
				})
			}
		}
		edited, err := r.working.With(edits...)
		if err != nil {
			return nil, err
		}
		quoteLines(edited, result.Findings)
		return result, r.write(ctx, edited, result)
	})
}

func (r *run) survey(ctx context.Context) (starter.Repository, error) {
	estate, err := r.estate(ctx, r.working)
	if err != nil {
		return starter.Repository{}, err
	}
	roots := r.roots(r.working)
	found := starter.Repository{Apps: len(estate.Apps), Roots: len(roots), Declared: r.config.Environments}
	for _, app := range estate.Apps {
		found.Places = append(found.Places, app.Path, path.Dir(app.File))
	}
	for _, root := range roots {
		found.Places = append(found.Places, root.Path)
	}
	return found, nil
}

// whyNotCreate looks at the disk, since the tree lacks the files that git ignores.
func (r *run) whyNotCreate(ctx context.Context, name string) string {
	if _, err := os.Lstat(filepath.Join(r.working.Root(), name)); err == nil {
		return "it exists, and is left as it is"
	}
	if name == starter.Settings {
		if r.config.File != "" {
			return r.config.File + " exists, and is left as it is"
		}
		return ""
	}
	if git.Prefix(ctx, r.working.Root()) != "" {
		return "GitHub reads workflows only at the root of the checkout: run `sebumi init` there"
	}
	return ""
}
