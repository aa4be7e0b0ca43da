package discover

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/schema"
	"github.com/sebumi/sebumi/internal/tree"
)

// apiFiles lists the files that define CRDs, in order, with the APIs of each.
type apiFiles struct {
	names []string
	apis  map[string][]string
}

var templateLine = regexp.MustCompile(`(?m)^.*\{\{.*$`)

// definedAPIs are those of a file's CRDs. In a chart's templates, what names a CRD's API is nearly always plain text.
var definedAPIs = tree.NewFact(func(text []byte) string {
	if !bytes.Contains(text, []byte("CustomResourceDefinition")) {
		return ""
	}
	return strings.Join(schema.APIs(templateLine.ReplaceAll(text, nil)), " ")
})

var asksForAPIs = tree.Holding(render.AsksForAPIs)

func (d *discovery) findAPIFiles() apiFiles {
	found := apiFiles{names: d.Tree.Having(definedAPIs), apis: map[string][]string{}}
	for _, name := range found.names {
		found.apis[name] = strings.Fields(d.Tree.Fact(definedAPIs, name))
	}
	return found
}

// searching marks the context of an app that is rendered only to see its CRDs, so that it starts no such search itself.
type searching struct{}

// apisOf lists the APIs whose CRDs are in the files of the apps that may run beside one. With rendered, it also
// renders those apps, for the CRDs in their charts and remotes.
func (d *discovery) apisOf(ctx context.Context, app *model.App, rendered bool) (apis []string) {
	files, beside := d.apiFiles(), d.model.Beside(app)
	// An app that is rendered during discovery has no known neighbours yet.
	reads := []string{"./"}
	if len(beside) > 0 {
		reads = nil
	}
	for _, other := range beside {
		reads = append(reads, other.Reads...)
	}
	for _, name := range model.Reached(files.names, reads) {
		apis = append(apis, files.apis[name]...)
	}
	for _, other := range beside {
		if rendered && other != app && ctx.Value(searching{}) == nil {
			for _, o := range d.model.Stock(context.WithValue(ctx, searching{}, true), other).Objects {
				if o.IsCRD() {
					apis = append(apis, schema.APIs(o.YAML())...)
				}
			}
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// trackAPIs makes an app depend on the APIs that the templates of its local charts name.
func (d *discovery) trackAPIs(ctx context.Context) {
	var asking []string
	for _, name := range d.Tree.Files() {
		if strings.Contains(name, "templates/") && d.Tree.Fact(asksForAPIs, name) != "" {
			asking = append(asking, name)
		}
	}
	for _, app := range d.model.Apps {
		templates := model.Reached(asking, app.Reads)
		if len(templates) == 0 {
			continue
		}
		var text []byte
		for _, name := range templates {
			content, _ := d.Tree.ReadFile(name) // The app that reads it reports the error.
			text = append(text, content...)
		}
		for _, api := range d.apisOf(ctx, app, false) {
			if bytes.Contains(text, []byte(api)) {
				d.target(app).AddInput([]byte(api))
			}
		}
	}
}
