package manifest

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sebumi/sebumi/internal/progress"
	"github.com/sebumi/sebumi/internal/tree"
)

// rendersAtOnce only bounds goroutines and downloads: the renderers bound their own processes.
const rendersAtOnce = 16

// Estate is all the apps of one tree. Each is rendered when first asked for, since most runs need few.
type Estate struct {
	Tree *tree.Tree
	// Apps are in order of name.
	Apps []*App
	// Stock renders an app as its deployer does. Nil means that the apps came with their Output.
	Stock func(context.Context, *App) Output
	// Aware renders an app as its patches mean it, knowing the schemas of custom resources.
	Aware func(context.Context, *App) Output
}

// Render sets the Output of apps. It is safe to call again and concurrently, and fails only when ctx ends.
func (e *Estate) Render(ctx context.Context, apps ...*App) error {
	if e.Stock == nil {
		return ctx.Err()
	}
	var group errgroup.Group
	group.SetLimit(rendersAtOnce)
	for _, app := range apps {
		group.Go(func() error {
			app.rendered.Do(func() {
				progress.Say(ctx, "render", app.Name, "building")
				defer progress.Done(ctx, "render", app.Name)
				app.Output = e.Stock(ctx, app)
			})
			return ctx.Err()
		})
	}
	return group.Wait()
}

// App finds an app by name, or returns nil.
func (e *Estate) App(name string) *App {
	if i, found := slices.BinarySearchFunc(e.Apps, name, func(app *App, name string) int { return strings.Compare(app.Name, name) }); found {
		return e.Apps[i]
	}
	return nil
}

// Beside lists the apps that share a cluster with app, or may, app among them. They are not rendered yet.
func (e *Estate) Beside(app *App) []*App {
	var apps []*App
	for _, other := range e.Apps {
		if app.MayRunBeside(other) {
			apps = append(apps, other)
		}
	}
	return apps
}

// Pair is one app before and after a change. Base is nil for a new app, and Head for a removed one.
type Pair struct{ Base, Head *App }

// App returns the newest side.
func (p Pair) App() *App {
	if p.Head != nil {
		return p.Head
	}
	return p.Base
}

// Change is what the stages judge.
type Change struct {
	Base, Head *Estate
	// Files are those that differ between the two trees.
	Files []string
	// Pairs are the apps to judge, rendered on both sides. Those that did not render are already reported,
	// but a side's Output can still hold an Err or be Skipped.
	Pairs []Pair
	// All is set when apps are to be judged even if their output is the same on both sides.
	All bool
}
