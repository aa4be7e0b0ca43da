// Package cluster starts and removes throwaway clusters: kind, and a bare API server.
//
// A worker creates each cluster and stays beside it, to remove it if this process is killed.
// If both are killed, the cluster's record on disk lets the next run do that.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/progress"
	"github.com/sebumi/sebumi/internal/worker"
	"github.com/sebumi/sebumi/pipelines/report"
)

// startLimit bounds a cluster's start, apart from pulling its image.
const startLimit = 10 * time.Minute

// Options say which cluster to start.
type Options struct {
	// Depth is Kind or API. Empty means kind if a container engine answers.
	Depth report.Depth
	// Kubernetes is a version such as 1.34 or 1.34.3. Empty means whichever is at hand.
	Kubernetes string
	// NodeImage is a repository of kind node images, or one image with its tag.
	NodeImage string
	// KindConfig is the user's own kind configuration.
	KindConfig []byte
	// Mirrors are the repository's. Those of whole registries apply inside the node.
	Mirrors map[string]string
	// DownloadMirrors are those that may supply an API server, which then runs on this machine.
	DownloadMirrors map[string]string
	// Egress lists the hosts, addresses and networks outside the cluster that pods may reach.
	Egress []string
	// Offline forbids every download, the node's too.
	Offline bool
	// CacheDir is where a downloaded API server is kept.
	CacheDir string
}

// Cluster is a running cluster. Call Delete or Keep when done with it.
type Cluster struct {
	Name  string
	Depth report.Depth
	// Kubernetes is the version that the API server reports.
	Kubernetes string
	// Kubeconfig is the path of a file that names only this cluster.
	Kubeconfig string
	Config     *rest.Config

	record *record
	lock   *os.File
	keeper *worker.Process
	client kubernetes.Interface
	// startsDNS is set when CoreDNS can start before anything is applied.
	startsDNS bool
}

var versionPattern = regexp.MustCompile(`^v?\d+\.\d+(\.\d+(-[0-9A-Za-z.]+)?)?$`)

// Validate refuses options that name no cluster.
func (o Options) Validate() error {
	if o.Kubernetes != "" && !versionPattern.MatchString(o.Kubernetes) {
		return fault.Usage("%q is not a Kubernetes version such as 1.34.3", o.Kubernetes)
	}
	if o.NodeImage != "" && !isImage(o.NodeImage) {
		return fault.Usage("%q is not an image repository such as kindest/node", o.NodeImage)
	}
	return nil
}

// Resolve gives the depth that a request stands for on this machine.
func Resolve(ctx context.Context, depth report.Depth) report.Depth {
	if depth != "" {
		return depth
	}
	if _, err := FindEngine(ctx); err != nil {
		return report.API
	}
	return report.Kind
}

// Lacks returns the error of Create if the machine has no program for a depth, and can get none. It starts nothing.
func Lacks(ctx context.Context, opts Options, depth report.Depth) (err error) {
	if depth == report.API {
		_, err = FindPrograms(ctx, opts)
	} else if opts.Depth == report.Kind { // Otherwise Resolve has found an engine.
		_, err = kindEngine(ctx)
	}
	if err != nil {
		return notStarted(depth, err)
	}
	return nil
}

func notStarted(depth report.Depth, err error) error {
	return fault.Unavailable("start a cluster at depth %s: %w", depth, err)
}

// Start returns a cluster that is ready for use: on kind, its DNS answers and its pods have no way out.
// Its errors match fault.ErrUnavailable or fault.ErrUsage, unless ctx ended.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	c, err := Create(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err := c.AwaitDNS(ctx); err != nil {
		return nil, errors.Join(err, c.Delete(ctx))
	}
	return c, nil
}

// Create is Start for a caller that has other things to do before it calls AwaitDNS.
func Create(ctx context.Context, opts Options) (*Cluster, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	opts.Kubernetes = strings.TrimPrefix(opts.Kubernetes, "v")
	_, _ = Clean(ctx) // What cannot be removed now does not hinder this run, and `clean` says why.

	c := &Cluster{Depth: Resolve(ctx, opts.Depth)}
	defer progress.Done(ctx, "verify", "cluster")
	err := c.start(ctx, opts)
	if err == nil {
		return c, nil
	}
	cleanup := c.Delete(ctx)
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case !errors.Is(err, fault.ErrUsage):
		err = notStarted(c.Depth, err)
	}
	return nil, errors.Join(err, cleanup)
}

func (c *Cluster) start(ctx context.Context, opts Options) error {
	prepare := prepareAPI
	if c.Depth == report.Kind {
		prepare = prepareKind
	}
	order, err := prepare(ctx, opts)
	if err != nil {
		return err
	}
	if c.record, c.lock, err = newRecord(order.Record.Engine); err != nil {
		return err
	}
	order.Record, c.Name, c.Kubeconfig = *c.record, c.record.Name, c.record.kubeconfig()

	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("it was not ready after %s", startLimit))
	defer cancel()
	if err := c.create(ctx, order); err != nil {
		return err
	}
	if err := c.connect(opts.Kubernetes); err != nil || c.Depth != report.Kind {
		return err
	}
	return c.finishKind(ctx, opts, order.Kind)
}

func (c *Cluster) connect(wanted string) error {
	content, err := os.ReadFile(c.Kubeconfig)
	if err != nil {
		return err
	}
	if c.Config, err = clientcmd.RESTConfigFromKubeConfig(content); err != nil {
		return err
	}
	c.Config.QPS, c.Config.WarningHandler, c.Config.DisableCompression = -1, rest.NoWarnings{}, true
	if c.client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	info, err := c.client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	c.Kubernetes, _, _ = strings.Cut(strings.TrimPrefix(info.GitVersion, "v"), "+")
	if !satisfies(c.Kubernetes, wanted) {
		return fmt.Errorf("the cluster runs Kubernetes %s, and %s was asked for", c.Kubernetes, wanted)
	}
	return nil
}

// satisfies reports whether version is the wanted one, or one of its patch releases or builds.
func satisfies(version, wanted string) bool {
	return wanted == "" || version == wanted || strings.HasPrefix(version, wanted+".") || strings.HasPrefix(version, wanted+"-")
}

// Sound returns an error if the cluster itself no longer works.
func (c *Cluster) Sound(ctx context.Context) error {
	if err := c.client.Discovery().RESTClient().Get().AbsPath("/livez").Do(ctx).Error(); err != nil || c.Depth != report.Kind {
		return err
	}
	return c.nodesReady(ctx)
}

// TempDir makes a directory that goes with the cluster, even after a kill, and takes the processes that work in it along.
func (c *Cluster) TempDir() (string, error) {
	if err := os.MkdirAll(c.record.scratch(), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(c.record.scratch(), "")
}

// Delete removes the cluster and its files, even if ctx has ended. After Keep it does nothing.
func (c *Cluster) Delete(ctx context.Context) error {
	if c.lock == nil {
		return nil
	}
	defer c.release()
	if c.keeper != nil && c.keeper.Close() == nil {
		return nil
	}
	return c.record.remove(ctx)
}

// Keep leaves the cluster running until `clean` is given its name.
func (c *Cluster) Keep() error {
	c.record.Kept = true
	if err := c.record.save(); err != nil {
		return err
	}
	defer c.release()
	return errors.Join(c.keeper.Send(true), c.keeper.Close())
}

func (c *Cluster) release() {
	_ = c.lock.Close() // It was only read.
	c.lock = nil
}
