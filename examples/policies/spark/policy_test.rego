package tenure_test

import data.tenure

pod(role, phase) := {"labels": {"spark-role": role}, "phase": phase}

test_a_spark_node_is_closed_and_costs_by_its_pods if {
	pods := [pod("driver", "Running"), pod("executor", "Running"), pod("executor", "Pending")]
	verdicts := tenure.candidate with input.pods as pods
	verdicts == {{"taint": "NoSchedule", "cost": 102, "why": "it runs 3 Spark pods"}}
}

test_finished_and_other_pods_do_not_count if {
	pods := [pod("driver", "Succeeded"), {"labels": {}, "phase": "Running"}]
	count(tenure.candidate) == 0 with input.pods as pods
}
