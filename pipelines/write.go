package pipelines

import (
	"context"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

// write ends a pipeline that edits: it lists the edits in result and, unless this is a dry run, writes them.
func (r *run) write(ctx context.Context, edited *tree.Tree, result *report.Report) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result.Files = append(result.Files, patches(r.working, edited)...)
	if r.opts.DryRun {
		return nil
	}
	_, err := tree.Write(r.working, edited)
	return err
}

func patches(before, after *tree.Tree) []report.File {
	var files []report.File
	for _, name := range tree.Changed(before, after) {
		// A file that is missing on one side is empty there.
		old, _ := before.ReadFile(name)
		now, _ := after.ReadFile(name)
		patch := diff.Diff("a/"+name, old, "b/"+name, now)
		if !isSchemaFile(name) && (holdsSecrets(name, old) || holdsSecrets(name, now)) {
			patch = nil
		}
		files = append(files, report.File{Path: name, Patch: fetch.Public(string(patch))})
	}
	return files
}

// refreshed brings the files that follow from versions up to date with the edits between before and after.
func (r *run) refreshed(ctx context.Context, before, after *tree.Tree) (*tree.Tree, *report.Report, error) {
	after, schemas, err := r.refreshSchemas(ctx, before, after)
	if err != nil {
		return nil, nil, err
	}
	after, result, err := r.refreshLocks(ctx, before, after)
	if err != nil {
		return nil, nil, err
	}
	result.Add(schemas)
	return after, result, nil
}
