package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// peak samples the resident memory of sebumi and all below it, in MiB. Pages that they share count once for each.
func (b *bench) peak(dir string, args ...string) (most float64, ended error) {
	must(os.Stat("/proc/self/statm"))
	cmd := b.command(dir, *binary, args...)
	check(cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case ended = <-done:
			return most, ended
		case <-time.After(10 * time.Millisecond):
			most = max(most, resident(strconv.Itoa(cmd.Process.Pid)))
		}
	}
}

// resident takes a process that has ended as empty.
func resident(pid string) float64 {
	var size, pages int
	text, _ := os.ReadFile("/proc/" + pid + "/statm")
	_, _ = fmt.Sscan(string(text), &size, &pages)
	total := float64(pages*os.Getpagesize()) / (1 << 20)
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += resident(child)
		}
	}
	return total
}
