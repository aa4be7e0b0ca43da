package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/worker"
)

const keeperName = "cluster"

// abandonAfter bounds the wait for a creation that is being stopped.
const abandonAfter = 30 * time.Second

func init() { worker.Serve(keeperName, keep) }

// order tells the keeper what to create: a kind cluster if Kind is set, and otherwise an API server.
type order struct {
	Record record
	Kind   *v1alpha4.Cluster
	API    Programs
	// Mirrors apply to the download of API.
	Mirrors map[string]string
}

type reply struct{ Failure string }

func (c *Cluster) create(ctx context.Context, o order) (err error) {
	// Its temporary files go with the record, however it ends.
	if c.keeper, err = worker.Start(keeperName, append(os.Environ(), "TMPDIR="+c.record.Dir), nil); err != nil {
		return err
	}
	if err := c.keeper.Send(o); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.keeper.HangUp)()
	var answer reply
	err = c.keeper.Receive(&answer)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("the process that creates it ended: %w", err)
	case answer.Failure != "":
		return errors.New(answer.Failure)
	}
	return nil
}

// keep creates a cluster, and removes it once its parent hangs up or dies without having asked to keep it.
func keep(conn *worker.Conn) error {
	var o order
	if err := conn.Receive(&o); err != nil {
		return err
	}
	created, kept := make(chan error, 1), make(chan bool, 1)
	go func() {
		if o.Kind != nil {
			created <- createKind(&o.Record, o.Kind)
		} else {
			// envtest downloads with the default client, which nothing else in this process uses.
			http.DefaultClient.Transport = fetch.Files{Client: fetch.New(fetch.Options{NoCache: true, Mirrors: o.Mirrors})}
			created <- createAPI(&o.Record, o.API)
		}
	}()
	go func() { kept <- conn.Receive(new(bool)) == nil }()

	select {
	case <-kept:
		abort(&o, created)
	case err := <-created:
		var answer reply
		if err != nil {
			answer.Failure = err.Error()
		}
		_ = conn.Send(answer) // A parent that is gone shows as a hang-up.
		if <-kept {
			return nil
		}
	}
	return o.Record.remove(context.Background())
}

// abort makes a creation fail by taking away whatever it starts. Killing it would leave the engine
// making a container that nobody is waiting to remove.
func abort(o *order, created <-chan error) {
	limit := abandonAfter
	if o.Kind == nil {
		limit = time.Second // An API server starts nothing that outlives its killing.
	}
	for deadline := time.After(limit); ; {
		_ = o.Record.stop(context.Background()) // The final removal reports what is left.
		select {
		case <-created:
			return
		case <-deadline:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}
