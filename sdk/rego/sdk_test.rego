package sdk_test

import data.sdk

test_duration[text] if {
	some text, seconds in {
		"0": 0, "0s": 0, "90s": 90, "15m": 900, "1.5h": 5400, ".5h": 1800, "30d": 2592000,
		"1d12h": 129600, "1h05m": 3900, "-5m": -300, "500ms": 1, "2000ms": 2, "0.1d": 8640,
	}
	sdk.duration(text) == seconds
}

test_not_a_duration[value] if {
	some value in ["", "720", 720, "1w", "5 m", "m", "Never", true, null, ["1h"]]
	not sdk.duration(value)
	sdk.duration_fault(value)
}

test_keep_faults if {
	sdk.keep_fault("8d") == "8d is too long: a machine is kept for at most 7d"
	sdk.keep_fault(24) == sdk.duration_fault(24)
	not sdk.keep_fault("7d")
}

test_duration_faults if {
	sdk.duration_fault(720) == "720 has no unit: write 720s, 720m, 720h or 720d"
	sdk.duration_fault("-1s") == "-1s is negative: give 0 or more"
	contains(sdk.duration_fault("99999999999999999999d"), "too long")
	not sdk.duration_fault("0")
	not sdk.duration_fault(0)
}

# sha256("n1") starts with 676b8bb8. A change here would move every node's expiry.
test_jitter_is_stable if sdk.jitter("n1", 4294967295) == 1735101368

test_jitter_covers_its_range if {
	{sdk.jitter(sprintf("node-%d", [i]), 3) | some i in numbers.range(1, 50)} == {0, 1, 2, 3}
	sdk.jitter("n1", 0) == 0
}

at(text) := time.parse_rfc3339_ns(text) / 1000000000

saturday_night := {"days": ["sat"], "start": "23:00", "duration": "4h", "timeZone": "Europe/Berlin"}

test_next_window[from] if {
	some from, want in {
		"2026-03-02T12:00:00+01:00": "2026-03-07T23:00:00+01:00",
		"2026-03-07T23:00:00+01:00": "2026-03-07T23:00:00+01:00",
		"2026-03-08T02:59:59+01:00": "2026-03-08T02:59:59+01:00",
		"2026-03-08T03:00:00+01:00": "2026-03-14T23:00:00+01:00",
		"2026-03-30T12:00:00+02:00": "2026-04-04T23:00:00+02:00",
	}
	sdk.next_window(at(from), saturday_night) == at(want)
}

test_window_is_daily_and_in_utc_by_default if {
	window := {"start": "02:00", "duration": "1h"}
	sdk.next_window(at("2026-03-02T12:00:00Z"), window) == at("2026-03-03T02:00:00Z")
	sdk.in_window(at("2026-03-03T02:30:00Z"), window)
	not sdk.in_window(at("2026-03-03T03:00:00Z"), window)
}

test_window_when_the_clocks_change if {
	window := {"start": "02:30", "duration": "10m", "timeZone": "Europe/Berlin"}
	sdk.next_window(at("2026-03-29T00:00:00+01:00"), window) == at("2026-03-29T03:30:00+02:00")
	sdk.next_window(at("2026-10-25T00:00:00+02:00"), window) == at("2026-10-25T02:30:00+02:00")
}

test_window_longer_than_a_day if {
	sdk.in_window(at("2026-03-09T05:59:00Z"), {"days": ["Friday"], "start": "18:00", "duration": "2d12h"})
}

test_suggest[typed] if {
	some typed, want in {"afetr": "after", "mdoe": "mode", "max_age": "maxAge", "grace": "gracePeriod"}
	sdk.suggest(typed, {"after", "mode", "maxAge", "gracePeriod"}) == sprintf(`did you mean "%s"?`, [want])
}

test_unknown_settings if {
	faults := sdk.unknown_settings({"after": 1, "xyz": false}, {"mode", "after"})
	faults == {"xyz: unknown setting: choose from after, mode"}
}

test_choice_fault if {
	sdk.choice_fault("c", ["b", "a"]) == `"c" is not allowed: choose from b, a`
	not sdk.choice_fault("a", ["b", "a"])
}
