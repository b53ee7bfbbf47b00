//go:build e2e

package awsmock

import (
	"bytes"
	"cmp"
)

// DryRun goes before the name of an action, in a Fault and in Calls, for the requests that set DryRun.
const DryRun = "DryRun"

// dryRunInstances refuses an unknown instance profile as EC2 does, where moto gives IAM's error. That of PoolConfig always exists.
func (c *Cloud) dryRunInstances(k call) reply {
	profile := cmp.Or(k.form.Get("IamInstanceProfile.Name"), k.form.Get("IamInstanceProfile.Arn"))
	if profile == "nodes" {
		k.form.Del("IamInstanceProfile.Name")
	}
	answer := c.forward(k)
	if bytes.Contains(answer.body, []byte("NoSuchEntity")) {
		return k.refuse("InvalidParameterValue", "Value ("+profile+") for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name")
	}
	return answer
}
