package ec2

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	roleCheck   = "node role"
	accessCheck = "access entry"
	// nodeEntry is the type of access entry that lets a Linux node join.
	nodeEntry = "EC2_LINUX"
)

// nodeRole checks that the nodes' role exists, and that the cluster lets its nodes join.
func (d *Doctor) nodeRole(ctx context.Context, clients *awsapi.Clients, config ec2config.Config, cluster eksCluster) []checkup.Check {
	role, err := findRole(ctx, clients, config)
	if err != nil {
		return []checkup.Check{d.Failure(roleCheck, err), checkup.Skip(accessCheck, "the nodes' role is not known")}
	}
	arn := aws.ToString(role.Arn)
	check := checkup.Pass(roleCheck, arn)
	if trust := aws.ToString(role.AssumeRolePolicyDocument); !strings.Contains(trust, "ec2.amazonaws.com") {
		check = checkup.Fail(roleCheck, "EC2 may not assume "+arn, "add the service ec2.amazonaws.com to the role's trust policy")
	}
	if cluster.Name == "" {
		return []checkup.Check{check, checkup.Skip(accessCheck, "the EKS cluster could not be read")}
	}
	return []checkup.Check{check, d.access(ctx, clients, cluster, arn)}
}

func findRole(ctx context.Context, clients *awsapi.Clients, config ec2config.Config) (*iamtypes.Role, error) {
	ctx, cancel := context.WithTimeout(ctx, globalWait)
	defer cancel()
	if config.Role != "" {
		reply, err := clients.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: aws.String(config.RoleName())})
		if err = awsapi.Explain(err); awsapi.Code(err) == "NoSuchEntity" {
			return nil, awsapi.Misconfigured("IAM has no role %q: set %s.role to one that exists, such as the stack's output NodeRole", config.RoleName(), ec2config.Path)
		} else if err != nil {
			return nil, err
		}
		return reply.Role, nil
	}
	name := path.Base(config.InstanceProfile)
	reply, err := clients.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	switch err = awsapi.Explain(err); {
	case awsapi.Code(err) == "NoSuchEntity":
		return nil, noSuchProfile("IAM", config)
	case err != nil:
		return nil, err
	case len(reply.InstanceProfile.Roles) == 0:
		return nil, awsapi.Misconfigured("the instance profile %q holds no role: add the nodes' role with aws iam add-role-to-instance-profile", name)
	}
	return &reply.InstanceProfile.Roles[0], nil
}

// spotRole checks for the account's service-linked role, which no dry run does, if the pool may launch spot.
func (d *Doctor) spotRole(ctx context.Context, clients *awsapi.Clients, launchable []providers.Offering) []checkup.Check {
	const name, role = "spot role", "AWSServiceRoleForEC2Spot"
	if !slices.ContainsFunc(launchable, func(o providers.Offering) bool { return o.CapacityType == providers.Spot }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, globalWait)
	defer cancel()
	_, err := clients.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: aws.String(role)})
	switch err = awsapi.Explain(err); {
	case awsapi.Code(err) == "NoSuchEntity":
		return []checkup.Check{checkup.Fail(name, "the account lacks "+role+", so no spot instance can be launched", awsapi.MakeSpotRole)}
	case err != nil:
		return []checkup.Check{d.Failure(name, err)}
	}
	return []checkup.Check{checkup.Pass(name, role)}
}

// access looks where EKS does: first for an access entry, and then in aws-auth, as far as the cluster's authentication mode allows each.
func (d *Doctor) access(ctx context.Context, clients *awsapi.Clients, cluster eksCluster, arn string) checkup.Check {
	// aws-auth takes a role's ARN without its path.
	account, _, _ := strings.Cut(arn, "/")
	bare := account + "/" + path.Base(arn)
	missing := checkup.Fail(accessCheck, "the cluster uses only aws-auth, which does not map "+bare+" to a node, so its nodes cannot join",
		"add the role to mapRoles in kube-system/aws-auth, with the groups system:bootstrappers and system:nodes; docs/eks.md has the entry")

	if cluster.authentication != ekstypes.AuthenticationModeConfigMap {
		create := fmt.Sprintf("aws eks create-access-entry --cluster-name %s --type %s --principal-arn %s", cluster.Name, nodeEntry, arn)
		reply, err := clients.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &cluster.Name, PrincipalArn: &arn})
		switch err = awsapi.Explain(err); {
		case err == nil && aws.ToString(reply.AccessEntry.Type) == nodeEntry:
			return checkup.Pass(accessCheck, "the role has one of type "+nodeEntry)
		case err == nil:
			return checkup.Fail(accessCheck, fmt.Sprintf("that of %s has the type %s, so its nodes cannot join", arn, aws.ToString(reply.AccessEntry.Type)),
				"use another role, or if nothing needs that entry, delete it and run: "+create)
		case awsapi.Code(err) != "ResourceNotFoundException":
			return d.Failure(accessCheck, err)
		}
		missing = checkup.Fail(accessCheck, arn+" has none, so its nodes cannot join", "run: "+create)
	}
	if cluster.authentication == ekstypes.AuthenticationModeApi {
		return missing
	}
	if d.mapRoles == nil {
		return checkup.Warn(accessCheck, arn+" has none, and aws-auth was not read", "give --kubeconfig, or set KUBECONFIG")
	}
	switch mapped, err := d.mapsToNode(ctx, bare); {
	case err != nil:
		return checkup.FromError(accessCheck, fmt.Errorf("%s has none, and reading aws-auth failed: %w", arn, err), "check that you may get the ConfigMap kube-system/aws-auth, and that its mapRoles is a list in YAML")
	case mapped:
		return checkup.Pass(accessCheck, "none is needed, since aws-auth maps the role to a node")
	}
	return missing
}

func (d *Doctor) mapsToNode(ctx context.Context, arn string) (bool, error) {
	text, err := d.mapRoles(ctx)
	if err != nil {
		return false, err
	}
	type mapping struct {
		RoleARN string   `json:"rolearn"`
		Groups  []string `json:"groups"`
	}
	var mappings []mapping
	err = yaml.Unmarshal([]byte(text), &mappings)
	return slices.ContainsFunc(mappings, func(m mapping) bool {
		return strings.EqualFold(m.RoleARN, arn) && slices.Contains(m.Groups, "system:nodes")
	}), err
}
