package tenure

import data.sdk

# METADATA
# description: A node expires once it is `after` old. Without that setting, none does.
# entrypoint: true
expiration contains {
	"mode": mode,
	"at": born + after,
	"gracePeriodSeconds": seconds_or_null(input.settings, "gracePeriod"),
	"why": sprintf("nodes of this pool expire after %v%s", [input.settings.after, jitter_note]),
} if {
	after > 0
}

# `maxAge` is a guarantee, so the drain starts early enough to be over by then.
expiration contains {
	"mode": "Forceful",
	"at": (born + max_age) - final_grace_period,
	"gracePeriodSeconds": final_grace_period,
	"why": sprintf("nodes of this pool are gone by their maxAge of %v%s", [input.settings.maxAge, jitter_note]),
} if {
	max_age > 0
}

after := sdk.duration(input.settings.after)

max_age := sdk.duration(input.settings.maxAge)

grace_period := sdk.duration(input.settings.gracePeriod)

jitter := sdk.duration(input.settings.jitter)

default mode := "Graceful"

mode := input.settings.mode if given(input.settings, "mode")

# Jitter makes a node count as older than it is, never as younger.
born := input.node.createdAt - sdk.jitter(input.node.name, jitter) if jitter > 0

else := input.node.createdAt

default jitter_note := ""

jitter_note := sprintf(", less a jitter of up to %v", [input.settings.jitter]) if jitter > 0

stated_grace_periods contains grace_period

stated_grace_periods contains input.pool.gracePeriodSeconds

default usual_grace_period := 3600

usual_grace_period := min(stated_grace_periods)

default shortest_life := 0

shortest_life := max_age - jitter if jitter

shortest_life := max_age if not jitter

# A grace period as long as a node's life would drain each new node at birth.
final_grace_period := usual_grace_period if usual_grace_period < shortest_life

else := floor(shortest_life / 2)

validate contains fault if {
	input.hook == "expiration"
	some fault in expiration_faults
}

expiration_faults contains fault if {
	some fault in sdk.unknown_settings(input.settings, {"after", "mode", "maxAge", "gracePeriod", "jitter"})
}

expiration_faults contains sprintf("mode: %s", [sdk.choice_fault(mode, ["Graceful", "Eventual", "Forceful"])])

expiration_faults contains sprintf("%s, or Never", [fault]) if {
	ages := {name | some name in {"after", "maxAge"}; input.settings[name] != "Never"}
	some fault in duration_faults(input.settings, ages)
}

expiration_faults contains fault if some fault in duration_faults(input.settings, {"gracePeriod", "jitter"})

expiration_faults contains "after: 0 would expire each node at birth: give Never to switch it off" if after == 0

expiration_faults contains "maxAge: 0 would end each node at birth: give Never to switch it off" if max_age == 0

expiration_faults contains fault if {
	max_age < after
	fault := sprintf("maxAge: %v is less than after: give %v or more", [input.settings.maxAge, input.settings.after])
}

expiration_faults contains fault if {
	jitter > 0
	some name in {"after", "maxAge"}
	jitter >= sdk.duration(input.settings[name])
	fault := sprintf("jitter: %v would expire nodes at birth: give less than %s", [input.settings.jitter, name])
}
