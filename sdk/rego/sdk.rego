# METADATA
# title: Tenure's library for policies
# description: |
#   Tenure loads this beside every policy. It is plain Rego, so stock `opa test`
#   can load it too. Times are Unix seconds, and durations are seconds.
package sdk

# METADATA
# description: |
#   The seconds in a duration such as "90s", "30d" or "1d12h", rounded up.
#   Undefined for anything else; duration_fault says why.
# scope: document
duration(value) := 0 if value in {0, "0"}

duration(value) := seconds if {
	is_string(value)
	regex.match(`^[+-]?((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h|d))+$`, value)

	terms := regex.find_all_string_submatch_n(`0*([\d.]+)([^\d.]+)`, value, -1)
	seconds := _sign(value) * ceil(sum([_seconds(term[1], term[2]) | some term in terms]))
}

_sign(text) := -1 if startswith(text, "-")

else := 1

_seconds(amount, unit) := to_number(amount) * {
	"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3,
	"s": 1, "m": 60, "h": 3600, "d": 86400,
}[unit]

# METADATA
# description: What is wrong with value as a duration in a setting. Undefined if nothing is.
duration_fault(value) := sprintf("%[1]v has no unit: write %[1]vs, %[1]vm, %[1]vh or %[1]vd", [value]) if {
	not duration(value)
	regex.match(`^[\d.]+$`, sprintf("%v", [value]))
} else := sprintf("%s is not a duration: write it like 90s, 15m, 2h or 1d12h", [json.marshal(value)]) if {
	not duration(value)
} else := sprintf("%v is negative: give 0 or more", [value]) if {
	duration(value) < 0
} else := sprintf("%v is too long: give at most 36500d", [value]) if {
	duration(value) > 36500 * 86400
}

# METADATA
# description: What is wrong with value as a setting for a repair verdict's keepSeconds. Undefined if nothing is.
keep_fault(value) := sprintf("%v is too long: a machine is kept for at most 7d", [value]) if {
	duration(value) > 7 * 86400
} else := duration_fault(value)

# METADATA
# description: |
#   A whole number from 0 to most that depends on key alone. With a node's name
#   as the key, it spreads out nodes that were born together.
jitter(key, most) := sum([(_hex[digit] * _hex_places[i]) | some i, digit in digits]) % (floor(most) + 1) if {
	digits := split(substring(crypto.sha256(key), 0, 8), "")
}

_hex := {
	"0": 0, "1": 1, "2": 2, "3": 3, "4": 4, "5": 5, "6": 6, "7": 7,
	"8": 8, "9": 9, "a": 10, "b": 11, "c": 12, "d": 13, "e": 14, "f": 15,
}

_hex_places := [268435456, 16777216, 1048576, 65536, 4096, 256, 16, 1]

# METADATA
# description: |
#   The first time from t on at which a window is open: t itself, if it is open
#   then. A window is {"days": ["sat", "sun"], "start": "02:00", "duration": "4h",
#   "timeZone": "Europe/Berlin"}; it opens every day, and in UTC, unless it says
#   otherwise. Its end is excluded.
next_window(t, window) := min({max([t, opening]) |
	some day in numbers.range((today - ceil(length / 86400)) - 1, today + 7)
	_opens_on(window, day)

	opening := _from_wall_clock((day * 86400) + start, zone)
	t < opening + length
}) if {
	zone := object.get(window, "timeZone", "UTC")
	length := duration(window.duration)
	start := time.parse_ns("2006-01-02 15:04", concat(" ", ["1970-01-01", window.start])) / 1000000000
	today := floor((t + _offset(t, zone)) / 86400)
}

# METADATA
# description: Whether a window, as next_window takes it, is open at t.
in_window(t, window) if next_window(t, window) == t

_opens_on(window, _) if not window.days

_opens_on(window, day) if {
	some name in window.days

	# 1 January 1970 was a Thursday.
	startswith(lower(name), ["thu", "fri", "sat", "sun", "mon", "tue", "wed"][day % 7])
}

_offset(t, zone) := (time.parse_ns(layout, time.format([t * 1000000000, zone, layout])) / 1000000000) - t if {
	layout := "2006-01-02 15:04:05"
}

# A wall-clock time that comes twice is the first; one that is skipped moves on with the clocks.
_from_wall_clock(wall, zone) := min(matches) if {
	offsets := {_offset(wall - 86400, zone), _offset(wall + 86400, zone)}
	matches := {(wall - offset) | some offset in offsets; _offset(wall - offset, zone) == offset}
	count(matches) > 0
} else := wall - _offset(wall - 86400, zone)

# METADATA
# description: A message for each key of settings that is not among the known ones.
unknown_settings(settings, known) := {sprintf("%s: unknown setting: %s", [name, suggest(name, known)]) |
	some name, _ in settings
	not name in known
}

# METADATA
# description: What is wrong with value as one of the allowed names. Undefined if nothing is.
choice_fault(value, allowed) := fault if {
	not value in allowed
	fault := sprintf("%s is not allowed: choose from %s", [json.marshal(value), concat(", ", allowed)])
}

# METADATA
# description: The end of a message about an unknown name, with the nearest known one if any is close.
suggest(name, known) := sprintf(`did you mean "%s"?`, [nearest]) if {
	[likeness, nearest] := max({[_likeness(name, candidate), candidate] | some candidate in known})
	likeness >= 0.39
} else := sprintf("choose from %s", [concat(", ", sort(known))])

# The share of pairs of letters that two names have in common.
_likeness(a, b) := (2 * count(_pairs(a) & _pairs(b))) / (count(_pairs(a)) + count(_pairs(b)))

_pairs(name) := {substring(padded, i, 2) | some i in numbers.range(0, count(padded) - 2)} if {
	padded := sprintf(" %.64s ", [lower(name)])
}
