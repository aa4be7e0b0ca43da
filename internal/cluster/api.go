package cluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/sebumi/sebumi/internal/progress"
)

// Programs says where kube-apiserver and etcd are, or else where to download them to.
type Programs struct {
	APIServer, Etcd string
	// Version is that of APIServer if it was asked for, or the one to download. Empty means any.
	Version    string
	DownloadTo string
}

// FindPrograms looks in $KUBEBUILDER_ASSETS, beside it, on PATH and among earlier downloads.
func FindPrograms(ctx context.Context, opts Options) (Programs, error) {
	wanted, downloads := strings.TrimPrefix(opts.Kubernetes, "v"), filepath.Join(opts.CacheDir, "envtest")
	var dirs []string
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		dirs = append(dirs, assets)
		if wanted != "" {
			dirs = append(dirs, versionDirs(filepath.Dir(filepath.Clean(assets)), wanted)...)
		}
	}
	if found, err := exec.LookPath("kube-apiserver"); err == nil {
		dirs = append(dirs, filepath.Dir(found))
	}
	if opts.CacheDir != "" {
		dirs = append(dirs, versionDirs(downloads, wanted)...)
	}
	for _, dir := range dirs {
		server, _ := exec.LookPath(filepath.Join(dir, "kube-apiserver"))
		beside, _ := exec.LookPath(filepath.Join(dir, "etcd"))
		onPath, _ := exec.LookPath("etcd")
		if etcd := cmp.Or(beside, onPath); server != "" && etcd != "" && (wanted == "" || satisfies(VersionOf(ctx, server), wanted)) {
			return Programs{APIServer: server, Etcd: etcd, Version: wanted}, nil
		}
	}
	if opts.Offline {
		return Programs{}, fmt.Errorf("no %s and etcd in $KUBEBUILDER_ASSETS or on PATH, and --offline forbids downloading them", strings.TrimSpace("kube-apiserver "+wanted))
	}
	if opts.CacheDir == "" {
		downloads = ""
	}
	return Programs{Version: wanted, DownloadTo: downloads}, nil
}

// versionDirs lists the folders of parent that are named after the wanted version, the newest first.
func versionDirs(parent, wanted string) []string {
	entries, _ := os.ReadDir(parent) // A folder that is not there holds nothing.
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	names = newestFirst(names, wanted)
	for i, name := range names {
		names[i] = filepath.Join(parent, name)
	}
	return names
}

// newestFirst keeps the names that are versions and satisfy wanted.
func newestFirst(names []string, wanted string) []string {
	names = slices.DeleteFunc(names, func(name string) bool {
		_, err := version.ParseGeneric(name)
		return err != nil || !satisfies(strings.TrimPrefix(name, "v"), wanted)
	})
	slices.SortStableFunc(names, func(a, b string) int {
		order, _ := version.MustParseGeneric(b).Compare(a)
		return order
	})
	return names
}

// VersionOf asks a kube-apiserver for its version, and returns "" if it does not say.
func VersionOf(ctx context.Context, server string) string {
	out, _ := exec.CommandContext(ctx, server, "--version").Output()
	found, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(string(out)), "Kubernetes v"), "+")
	return found
}

func prepareAPI(ctx context.Context, opts Options) (order, error) {
	programs, err := FindPrograms(ctx, opts)
	switch {
	case err != nil:
	case programs.APIServer == "":
		progress.Say(ctx, "verify", "cluster", "downloading and starting kube-apiserver and etcd")
	default:
		progress.Say(ctx, "verify", "cluster", "starting kube-apiserver and etcd")
	}
	return order{API: programs, Mirrors: opts.DownloadMirrors}, err
}

func createAPI(r *record, programs Programs) error {
	// A file and not a pipe, so that a kept cluster outlives this process.
	log, err := os.Create(filepath.Join(r.Dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	env := &envtest.Environment{
		UseExistingCluster:          new(false),
		DownloadBinaryAssets:        programs.APIServer == "",
		DownloadBinaryAssetsVersion: programs.Version,
		BinaryAssetsDirectory:       cmp.Or(programs.DownloadTo, r.Dir),
		ControlPlaneStartTimeout:    2 * time.Minute,
	}
	etcd := &envtest.Etcd{Path: programs.Etcd, DataDir: filepath.Join(r.Dir, "etcd"), Err: log}
	env.ControlPlane.Etcd = etcd
	server := env.ControlPlane.GetAPIServer()
	server.Path, server.CertDir, server.Err = programs.APIServer, filepath.Join(r.Dir, "certs"), log
	server.Configure().
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none"). // There may be no default route.
		Set("service-cluster-ip-range", "10.96.0.0/16")                                // As on kind.
	if err := os.Mkdir(server.CertDir, 0o700); err != nil {
		return err
	}
	if _, err := env.Start(); err != nil {
		said, _ := os.ReadFile(log.Name())
		if env.DownloadBinaryAssets && len(said) == 0 {
			return fmt.Errorf("download kube-apiserver and etcd (or put them in $KUBEBUILDER_ASSETS): %w", err)
		}
		return fmt.Errorf("%w%s", err, lastLines(said))
	}
	return os.WriteFile(r.kubeconfig(), env.KubeConfig, 0o600)
}

// lastLines ends an error with the end of what a program said.
func lastLines(said []byte) string {
	if said = bytes.TrimSpace(said); len(said) == 0 {
		return ""
	}
	lines := strings.Split(string(said), "\n")
	return "\n" + strings.Join(lines[max(0, len(lines)-8):], "\n")
}
