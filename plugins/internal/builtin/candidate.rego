package tenure

import data.sdk

# METADATA
# description: A young node is not consolidated away, so that a burst of work can use it.
# entrypoint: true
candidate contains {
	"reasons": ["Empty", "Underutilized"],
	"notBefore": input.node.createdAt + min_ttl,
	"why": sprintf("the node is kept for its minTTL of %v", [min_ttl_text]),
} if {
	min_ttl > 0
}

# Nor is one whose pods still come and go.
candidate contains {
	"reasons": ["Empty", "Underutilized"],
	"notBefore": max([input.usage.lastPodChangeAt, input.node.createdAt]) + idle_for,
	"why": sprintf("the node is kept until no pod has come or gone for its idleFor of %v", [input.settings.idleFor]),
} if {
	idle_for > 0
}

candidate contains {"taint": taint, "why": sprintf("the taint for this pool's candidates is %s", [taint])}

# This hook runs whenever a pod comes or goes, so its default is not parsed each time.
default min_ttl := 600

min_ttl := sdk.duration(input.settings.minTTL)

default min_ttl_text := "10m"

min_ttl_text := input.settings.minTTL if input.settings.minTTL != null

idle_for := sdk.duration(input.settings.idleFor)

# Karpenter's scheduler takes PreferNoSchedule as hard, and would launch nodes for it.
default taint := "PreferNoSchedule"

taint := input.settings.taint if input.settings.taint != null

taint := "None" if {
	input.pool.provider == "karpenter"
	not given(input.settings, "taint")
}

validate contains fault if {
	input.hook == "candidate"
	some fault in candidate_faults
}

candidate_faults contains fault if some fault in sdk.unknown_settings(input.settings, {"minTTL", "idleFor", "taint"})

candidate_faults contains sprintf("taint: %s", [sdk.choice_fault(taint, ["None", "PreferNoSchedule", "NoSchedule"])])

candidate_faults contains fault if some fault in duration_faults(input.settings, {"minTTL", "idleFor"})
