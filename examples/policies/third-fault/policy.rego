# METADATA
# title: Replace a node at its third fault in a day
# description: |
#   A node that keeps failing and recovering is never down for long enough to be
#   repaired. The day is counted back from a fault, so the policy needs no clock.
#   No node reports RepeatedFaults, so the repair waits for PodDisruptionBudgets.
package tenure

manifest := {"abi": 1, "version": "1.0.0"}

# Pressure comes from the pods, and would follow them to a new node.
episodes := [episode | some episode in input.node.episodes; not endswith(episode.condition, "Pressure")]

# One fault often shows in several conditions at once.
faults := [episode |
	some i, episode in episodes
	every earlier in array.slice(episodes, 0, i) {
		episode.from - earlier.from > 600
	}
]

# METADATA
# entrypoint: true
repair contains {
	"action": "Replace",
	"condition": "RepeatedFaults",
	"at": third.from,
	"why": sprintf("%s is its third fault in a day", [third.condition]),
} if {
	some i, third in faults
	i >= 2
	third.from - faults[i - 2].from <= 86400
}
