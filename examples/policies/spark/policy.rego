# METADATA
# title: Let Spark nodes run dry
# description: |
#   Spark keeps a node busy for ever, since each job's executors land beside the
#   last one's. A hard taint sends new ones elsewhere, so the node empties by
#   itself. Mark the pods do-not-disrupt, so that they are waited for.
package tenure

manifest := {"abi": 1, "version": "1.0.0", "needs": ["pods"]}

# Losing a driver loses its whole job; losing an executor, only some tasks.
role_costs := {"driver": 100, "executor": 1}

costs := [role_costs[pod.labels["spark-role"]] |
	some pod in input.pods
	pod.phase in {"Pending", "Running"}
]

# METADATA
# entrypoint: true
candidate contains {
	"taint": "NoSchedule",
	"cost": sum(costs),
	"why": sprintf("it runs %d Spark pods", [count(costs)]),
} if {
	count(costs) > 0
}
