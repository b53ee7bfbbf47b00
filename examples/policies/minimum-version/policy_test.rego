package tenure_test

import data.tenure

test_versions_compare_by_number[older] if {
	some older, newer in {
		"6.1.99-108.amzn2023.x86_64": "6.1.128",
		"5.15.0-999-aws": "5.15.0-1051",
		"v1.33.12-eks-113cf36": "1.34",
	}
	tenure.release(older) < tenure.release(newer)
}

test_a_build_of_the_least_version_stays if {
	tenure.release("6.1.128-136.201.amzn2023.x86_64") >= tenure.release("6.1.128")
}
