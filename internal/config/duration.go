package config

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Duration is a length of time, such as 90s, 5m, 48h or 3d.
type Duration time.Duration

// UnmarshalText reads Go's durations, and days.
func (d *Duration) UnmarshalText(text []byte) error {
	value, scale := string(text), time.Duration(1)
	if days, ok := strings.CutSuffix(value, "d"); ok {
		value, scale = days+"h", 24
	}
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed < 0 || parsed > math.MaxInt64/scale {
		return fmt.Errorf("%q is not a duration such as 90s, 5m, 48h or 3d", text)
	}
	*d = Duration(parsed * scale)
	return nil
}
