package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sebumi/sebumi/internal/pause"
)

const (
	namePrefix  = "sebumi-"
	recordFile  = "cluster.json"
	removeLimit = 2 * time.Minute
	// stragglerLimit is how long after its record a container may still appear.
	stragglerLimit = 20 * time.Second
)

// record is the proof that a cluster is ours: a private directory, locked for as long as its run lives.
// A name would not do, since machines and containers that share an engine cannot see each other's runs.
type record struct {
	Name string `json:"-"`
	Dir  string `json:"-"`
	// Engine is empty for a bare API server.
	Engine Engine `json:"engine,omitempty"`
	Kept   bool   `json:"kept,omitempty"`
}

// recordsDir is outside the temporary directory because containers outlast a reboot.
func recordsDir() string {
	dir, _ := os.UserCacheDir() // A container may have no home.
	return filepath.Join(cmp.Or(dir, os.TempDir()), "sebumi-clusters")
}

func newRecord(engine Engine) (*record, *os.File, error) {
	name := namePrefix + strings.ToLower(rand.Text()[:10])
	r := &record{Name: name, Dir: filepath.Join(recordsDir(), name), Engine: engine}
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return nil, nil, err
	}
	lock, err := r.lock(syscall.LOCK_EX)
	if err == nil {
		err = r.save()
	}
	return r, lock, err
}

func (r *record) lock(how int) (*os.File, error) {
	dir, err := os.Open(r.Dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), how); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func (r *record) kubeconfig() string { return filepath.Join(r.Dir, "kubeconfig") }

func (r *record) scratch() string { return filepath.Join(r.Dir, "scratch") }

func (r *record) save() error {
	content, _ := json.Marshal(r) // Strings and booleans always marshal.
	name := filepath.Join(r.Dir, recordFile)
	if err := os.WriteFile(name+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

// remove ends the cluster and then forgets it. It goes on after Ctrl-C.
func (r *record) remove(ctx context.Context) error {
	if err := r.stop(ctx); err != nil {
		return fmt.Errorf("remove cluster %s (`sebumi clean` tries again): %w", r.Name, err)
	}
	return os.RemoveAll(r.Dir)
}

// awaitStraggler gives the engine time to show a container that a run asked for just before it was killed.
func (r *record) awaitStraggler(ctx context.Context) {
	info, err := os.Stat(filepath.Join(r.Dir, recordFile))
	for err == nil && r.Engine != "" && time.Since(info.ModTime()) < stragglerLimit && ctx.Err() == nil {
		if found, err := r.Engine.containers(ctx, r.Name); err != nil || len(found) > 0 {
			return
		}
		if _, err := os.Stat(r.Dir); err != nil {
			return // Its keeper has removed it.
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// stop ends the cluster's containers and processes. Someone else may be doing the same, so it goes by what is left.
func (r *record) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeLimit)
	defer cancel()
	for {
		left, err := r.strike(ctx)
		if err != nil || left == 0 {
			return err
		}
		if !pause.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%d of its parts are still there after %s", left, removeLimit)
		}
	}
}

// strike tells each part of the cluster to go, and counts them. One that refuses is counted again by the next call.
func (r *record) strike(ctx context.Context) (int, error) {
	lines, err := commandLines()
	count := 0
	for pid, line := range lines {
		cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)) // Only Linux tells.
		if strings.Contains(line, "--data-dir="+r.Dir+"/") || strings.Contains(line, "--cert-dir="+r.Dir+"/") || strings.HasPrefix(cwd, r.scratch()+"/") {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			count++
		}
	}
	if r.Engine == "" {
		return count, err
	}
	containers, err := r.Engine.containers(ctx, r.Name)
	if len(containers) > 0 {
		_, _ = r.Engine.run(ctx, append([]string{"rm", "--force", "--volumes"}, containers...)...)
	}
	return count + len(containers), err
}

// commandLines lists the machine's processes. A saved process id could be someone else's by now.
func commandLines() (map[int]string, error) {
	lines := map[int]string{}
	if runtime.GOOS != "linux" {
		out, err := exec.Command("ps", "-axww", "-o", "pid=,command=").Output()
		for line := range strings.Lines(string(out)) {
			id, command, _ := strings.Cut(strings.TrimSpace(line), " ")
			if pid, err := strconv.Atoi(id); err == nil {
				lines[pid] = command
			}
		}
		return lines, err
	}
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			command, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline")) // It may have just ended.
			lines[pid] = string(command)
		}
	}
	return lines, err
}
