package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/pause"
	"github.com/sebumi/sebumi/internal/progress"
)

const defaultRepository = "kindest/node"

// Without elections the controllers start at once, and do not resign when a busy machine delays a lease.
var noElections = []string{`
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
controllerManager: {extraArgs: {leader-elect: "false"}}
scheduler: {extraArgs: {leader-elect: "false"}}
`, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
controllerManager: {extraArgs: [{name: enable-hostpath-provisioner, value: "true"}, {name: leader-elect, value: "false"}]}
scheduler: {extraArgs: [{name: leader-elect, value: "false"}]}
`}

// NodeImage chooses the node's image, preferring one that the host has.
func NodeImage(ctx context.Context, engine Engine, opts Options) (string, error) {
	repository := cmp.Or(opts.NodeImage, os.Getenv("SEBUMI_NODE_IMAGE"), defaultRepository)
	wanted := strings.TrimPrefix(opts.Kubernetes, "v")
	if !isImage(repository) {
		return "", fault.Usage("%q is not an image repository such as kindest/node", repository)
	}
	if name, _, tagged := strings.Cut(path.Base(repository), ":"); tagged {
		if wanted == "" || opts.NodeImage != "" {
			return repository, nil
		}
		repository = path.Join(path.Dir(repository), strings.TrimSuffix(name, "@sha256"))
	}
	if strings.Count(wanted, ".") >= 2 {
		return repository + ":v" + wanted, nil
	}
	tags, err := engine.run(ctx, "images", "--format", "{{.Tag}}", repository)
	if err != nil {
		return "", err
	}
	if held := newestFirst(strings.Fields(tags), wanted); len(held) > 0 {
		return repository + ":" + held[0], nil
	}
	tag, _, _ := strings.Cut(strings.TrimPrefix(defaults.Image, defaultRepository+":v"), "@")
	switch {
	case !satisfies(tag, wanted):
		return "", fmt.Errorf("the host has no %s of Kubernetes %s: name a whole version, such as %s.0, to pull one", repository, wanted, wanted)
	case repository == defaultRepository:
		return defaults.Image, nil
	}
	return repository + ":v" + tag, nil
}

func kindEngine(ctx context.Context) (Engine, error) {
	engine, err := FindEngine(ctx)
	if err != nil {
		return "", fmt.Errorf("%w; `--cluster api` needs none", err)
	}
	return engine, nil
}

func prepareKind(ctx context.Context, opts Options) (order, error) {
	config, err := kindConfig(opts)
	if err != nil {
		return order{}, err
	}
	engine, err := kindEngine(ctx)
	if err != nil {
		return order{}, err
	}
	image, err := NodeImage(ctx, engine, opts)
	if err != nil {
		return order{}, err
	}
	for i := range config.Nodes {
		node := &config.Nodes[i]
		if node.Image == "" || opts.NodeImage != "" || opts.Kubernetes != "" {
			node.Image = image
		}
		if err := pull(ctx, engine, node.Image, opts.Offline); err != nil {
			return order{}, err
		}
	}
	progress.Say(ctx, "verify", "cluster", "starting kind from %s", config.Nodes[0].Image)
	return order{Record: record{Engine: engine}, Kind: config}, nil
}

// pull fetches the node's image here, where it can be interrupted.
func pull(ctx context.Context, engine Engine, image string, offline bool) error {
	switch {
	case !isImage(image):
		return fault.Usage("%q is not the name of an image", image)
	case engine.Has(ctx, image):
		return nil
	case offline:
		return fmt.Errorf("the host has no %s, and --offline forbids pulling it", image)
	}
	progress.Say(ctx, "verify", "cluster", "pulling %s", image)
	if strings.HasPrefix(image, defaultRepository) {
		image = "docker.io/" + image // Podman assumes no registry.
	}
	_, err := engine.run(ctx, "pull", "--quiet", image)
	return err
}

func kindConfig(opts Options) (*v1alpha4.Cluster, error) {
	config := &v1alpha4.Cluster{}
	if len(opts.KindConfig) > 0 {
		decoder := yaml.NewDecoder(bytes.NewReader(opts.KindConfig))
		decoder.KnownFields(true)
		if err := decoder.Decode(config); err != nil {
			return nil, fault.Usage("verify.kindConfig is not a kind configuration: %w", err)
		}
	}
	if len(config.Nodes) == 0 {
		config.Nodes = []v1alpha4.Node{{}}
	}
	if len(config.Nodes) == 1 {
		config.KubeadmConfigPatches = slices.Concat(noElections, config.KubeadmConfigPatches)
	}
	if len(registryMirrors(opts.Mirrors)) > 0 {
		config.ContainerdConfigPatches = append(config.ContainerdConfigPatches,
			fmt.Sprintf("[plugins.\"io.containerd.grpc.v1.cri\".registry]\n  config_path = %q\n", hostsDir))
	}
	// A fixed port would make two runs collide.
	config.Networking.APIServerPort = 0
	return config, nil
}

func createKind(r *record, config *v1alpha4.Cluster) error {
	err := r.Engine.provider().Create(r.Name, cluster.CreateWithV1Alpha4Config(config),
		cluster.CreateWithKubeconfigPath(r.kubeconfig()), cluster.CreateWithRetain(true))
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return fmt.Errorf("%w%s", err, lastLines(failed.Output))
	}
	return err
}

// finishKind does what kind leaves undone.
func (c *Cluster) finishKind(ctx context.Context, opts Options, config *v1alpha4.Cluster) error {
	if err := c.prepareNodes(ctx, opts, config); err != nil {
		return err
	}
	if config.Networking.DisableDefaultCNI {
		return nil // The network, and so DNS, is for the repository to install.
	}
	c.startsDNS = true
	// One replica that is probed each second is ready sooner, and leaves more of the machine to the apps.
	quick := `{"spec":{"replicas":1,"template":{"spec":{"containers":[{"name":"coredns","readinessProbe":{"periodSeconds":1,"timeoutSeconds":5,"failureThreshold":30}}]}}}}`
	_, err := c.client.AppsV1().Deployments("kube-system").Patch(ctx, "coredns", types.StrategicMergePatchType, []byte(quick), metav1.PatchOptions{})
	return err
}

// AwaitDNS returns once the nodes and cluster DNS are ready. A pod that starts earlier could fail for want of them.
func (c *Cluster) AwaitDNS(ctx context.Context) error {
	if !c.startsDNS {
		return nil
	}
	progress.Say(ctx, "verify", "cluster", "waiting for cluster DNS")
	defer progress.Done(ctx, "verify", "cluster")
	for deadline := time.Now().Add(startLimit); ; {
		waiting := cmp.Or(c.nodesReady(ctx), c.dnsReady(ctx))
		if waiting == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fault.Unavailable("the cluster was not ready after %s: %w", startLimit, waiting)
		}
		if !pause.For(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (c *Cluster) nodesReady(ctx context.Context) error {
	nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		for _, condition := range node.Status.Conditions {
			if (condition.Type == corev1.NodeReady) != (condition.Status == corev1.ConditionTrue) {
				return fmt.Errorf("node %s: %s", node.Name, condition.Message)
			}
		}
	}
	return nil
}

func (c *Cluster) dnsReady(ctx context.Context) error {
	dns, err := c.client.AppsV1().Deployments("kube-system").Get(ctx, "coredns", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if s := dns.Status; s.ObservedGeneration < dns.Generation || s.UpdatedReplicas == 0 || s.Replicas > s.UpdatedReplicas || s.ReadyReplicas == 0 {
		return errors.New("CoreDNS is not ready")
	}
	return nil
}
