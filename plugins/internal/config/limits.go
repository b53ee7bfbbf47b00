package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/contract"
)

// Limits are those that an entry changes.
type Limits struct {
	Timeout *duration.Value `json:"timeout"`
	Output  *size           `json:"output"`
	Memory  *size           `json:"memory"`
}

// OrDefault fills in those that the entry leaves out.
func (l Limits) OrDefault() contract.Limits {
	limits := contract.DefaultLimits
	if l.Timeout != nil {
		limits.Timeout = time.Duration(*l.Timeout)
	}
	if l.Output != nil {
		limits.Output = int64(*l.Output)
	}
	if l.Memory != nil {
		limits.Memory = int64(*l.Memory)
	}
	return limits
}

func (l Limits) check() error {
	limits := l.OrDefault()
	return errors.Join(
		within("timeout", limits.Timeout, time.Millisecond, time.Minute, duration.Format),
		within("output", limits.Output, 1<<10, 16<<20, textfile.Size),
		within("memory", limits.Memory, 1<<20, 2<<30, textfile.Size),
	)
}

func within[T ~int64](name string, value, least, most T, format func(T) string) error {
	if value < least || value > most {
		return fmt.Errorf("limits.%s: %s is not from %s to %s", name, format(value), format(least), format(most))
	}
	return nil
}

// size is a number of bytes, written as Kubernetes does or with a B: 64Mi, 64 MiB.
type size int64

var sizePattern = regexp.MustCompile(`^(\d{1,9}) ?(?:([KMG])iB?)?$`)

func (s *size) UnmarshalJSON(data []byte) error {
	match := sizePattern.FindStringSubmatch(strings.Trim(string(data), `"`))
	if match == nil {
		return fmt.Errorf("%.40s is not a size: write it like 64Ki or 128Mi", data)
	}
	amount, err := strconv.ParseInt(match[1], 10, 64)
	*s = size(amount << map[string]int{"K": 10, "M": 20, "G": 30}[match[2]])
	return err
}
