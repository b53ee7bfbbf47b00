package guest

import (
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Duration is a setting in whole seconds, which a pool writes like 90s, 30d or
// 1d12h. It is never negative.
type Duration int64

var durationType = reflect.TypeFor[Duration]()

// After returns the Unix time that is d after t.
func (d Duration) After(t int64) int64 { return t + int64(d) }

// UnmarshalJSON implements [json.Unmarshaler]. It rounds up.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	text := strings.Trim(string(data), `"`)
	var days float64
	if before, after, found := strings.Cut(text, "d"); found && strings.Trim(before, "0123456789.") == "" {
		var err error
		if days, err = strconv.ParseFloat(before, 64); err == nil {
			text = "0s" + after
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || days > 36500 {
		// Of all errors, encoding/json adds the field's name only to this one.
		return &json.UnmarshalTypeError{Value: string(data), Type: durationType}
	}
	*d = Duration(math.Ceil(math.Round(days*86400) + rest.Seconds()))
	return nil
}
