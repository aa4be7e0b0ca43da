// Package fault tells the user's mistakes from the world's, since they end in different exit codes.
package fault

import (
	"errors"
	"fmt"
)

var (
	// ErrUsage matches wrong usage or configuration.
	ErrUsage = errors.New("wrong usage or configuration")
	// ErrUnavailable matches what kept a change from being judged: an upstream that is down, --offline, a missing program.
	ErrUnavailable = errors.New("unavailable")
)

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// Usage formats an error that matches ErrUsage.
func Usage(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), ErrUsage}
}

// Unavailable formats an error that matches ErrUnavailable.
func Unavailable(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), ErrUnavailable}
}

// Located is an error at a place in the repository. Findings take their file and line from it.
type Located struct {
	File string
	// Line is zero when only the file is known.
	Line int
	Err  error
}

// At formats an error at a file and line.
func At(file string, line int, format string, args ...any) error {
	return &Located{file, line, fmt.Errorf(format, args...)}
}

func (l *Located) Error() string {
	if l.Line == 0 {
		return fmt.Sprintf("%s: %v", l.File, l.Err)
	}
	return fmt.Sprintf("%s:%d: %v", l.File, l.Line, l.Err)
}

func (l *Located) Unwrap() error { return l.Err }
