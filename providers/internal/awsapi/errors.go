package awsapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"

	"github.com/tenure-project/tenure/providers"
)

// Misconfigured makes an error that only a person can end. It must give the remedy.
func Misconfigured(format string, args ...any) error {
	return fmt.Errorf("%w: %s", providers.ErrMisconfigured, fmt.Sprintf(format, args...))
}

// Refusal is an error that AWS gave, as a reply or inside one.
//
// Its text is the same for the same fault, so that a pool's conditions come to
// rest: the SDK's holds a request ID.
type Refusal struct {
	// Action is as IAM spells it, such as ec2:CreateFleet.
	Action  string
	Code    string
	Message string
}

func (r *Refusal) Error() string {
	message, _, _ := strings.Cut(r.Message, "Encoded authorization failure message")
	text := fmt.Sprintf("%s: %s: %s", r.Action, r.Code, strings.TrimRight(message, ". "))
	remedy, kind := r.meaning()
	if kind != nil {
		text = fmt.Sprintf("%v: %s", kind, text)
	}
	if remedy != "" {
		text += "; " + remedy
	}
	return text
}

// Unwrap gives the provider contract's error for the refusal, if there is one.
func (r *Refusal) Unwrap() error {
	_, kind := r.meaning()
	return kind
}

// HasRemedy reports whether a person could end the refusal.
func (r *Refusal) HasRemedy() bool {
	remedy, _ := r.meaning()
	return remedy != ""
}

// The codes of the refusals that reach beyond one choice of a launch.
const (
	// CodeTemplateQuota is for the limit on launch templates, which a whole account shares in a region.
	CodeTemplateQuota = "MaxTemplateLimitExceeded"
	// CodeOnDemandQuota and CodeSpotQuota are for the limits on the vCPUs of a group of families.
	CodeOnDemandQuota = "VcpuLimitExceeded"
	CodeSpotQuota     = "MaxSpotInstanceCountExceeded"
	CodeNoSpotRole    = "AuthFailure.ServiceLinkedRoleCreationNotPermitted"
	CodeSubnetFull    = "InsufficientFreeAddressesInSubnet"
)

// MakeSpotRole is the remedy for CodeNoSpotRole.
const MakeSpotRole = "run once: aws iam create-service-linked-role --aws-service-name spot.amazonaws.com"

var (
	capacityCodes = []string{
		"InsufficientInstanceCapacity", "InsufficientCapacity", "InsufficientHostCapacity", "InsufficientVolumeCapacity",
		"UnfulfillableCapacity", "Unsupported", "ReservationCapacityExceeded",
		"InvalidFleetConfiguration", "SpotMaxPriceTooLow",
	}
	// typeQuotaCodes leave other types or capacity types to be had, and quotaCodes do not.
	typeQuotaCodes = []string{CodeOnDemandQuota, CodeSpotQuota, "InstanceLimitExceeded"}
	quotaCodes     = []string{"MaxFleetCountExceeded", "VolumeLimitExceeded", "NetworkInterfaceLimitExceeded"}
	// busyCodes are Auto Scaling's ways to say "not now".
	busyCodes    = []string{"ScalingActivityInProgress", "ResourceContention"}
	deniedCodes  = []string{"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}
	accountCodes = []string{"PendingVerification", "OptInRequired", "Blocked"}
	loginCodes   = []string{"AuthFailure", "InvalidClientTokenId", "UnrecognizedClientException", "SignatureDoesNotMatch"}
	configCodes  = []string{
		"InvalidParameter", "InvalidAMIID", "InvalidUserData", "InvalidBlockDeviceMapping", "InvalidSubnet",
		"InvalidGroup", "InvalidSecurityGroupID", "InvalidSnapshot", "SecurityGroupsPerInterfaceLimitExceeded",
	}
)

func (r *Refusal) meaning() (remedy string, kind error) {
	_, throttled := retry.DefaultThrottleErrorCodes[r.Code]
	switch {
	case throttled, slices.Contains(busyCodes, r.Code):
		return "", providers.ErrThrottled
	case slices.Contains(capacityCodes, r.Code):
		return "", providers.ErrNoCapacity
	case r.Code == CodeSubnetFull:
		return "add a subnet in that zone to the pool's providerConfig.subnets", providers.ErrNoCapacity
	case slices.Contains(typeQuotaCodes, r.Code):
		return "raise the quota in Service Quotas, or let the pool launch other types", providers.ErrNoCapacity
	case slices.Contains(quotaCodes, r.Code):
		return "raise the quota in Service Quotas", providers.ErrMisconfigured
	case r.Code == CodeTemplateQuota:
		return "delete the launch templates that the account no longer uses in this region", providers.ErrMisconfigured
	case slices.Contains(deniedCodes, r.Code):
		return "give Tenure's IAM role the policies of deploy/aws/cloudformation.yaml", providers.ErrMisconfigured
	case slices.Contains(accountCodes, r.Code):
		return "the AWS account must be cleared for this first", providers.ErrMisconfigured
	case slices.Contains(loginCodes, r.Code):
		return "check Tenure's AWS credentials and region", providers.ErrMisconfigured
	case r.Code == CodeNoSpotRole:
		return MakeSpotRole, providers.ErrNoCapacity
	case r.Code == "OperationNotPermitted":
		return "switch off the instance's termination protection", providers.ErrMisconfigured
	case slices.ContainsFunc(configCodes, func(prefix string) bool { return strings.HasPrefix(r.Code, prefix) }):
		return "correct the pool's providerConfig", providers.ErrMisconfigured
	}
	return "", nil
}

// Explain turns an error of the SDK into one of the provider contract. Nil stays nil.
func Explain(err error) error {
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	// The SDK has no type for this, and sends nothing without credentials.
	if strings.Contains(err.Error(), "get identity: ") {
		return Misconfigured("no AWS credentials: give Tenure's service account a role by EKS Pod Identity or IRSA, or set AWS_PROFILE (%v)", operation.Err)
	}
	reply, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	service := strings.ToLower(strings.ReplaceAll(operation.ServiceID, " ", ""))
	service = strings.Replace(service, "arczonalshift", "arc-zonal-shift", 1)
	return &Refusal{Action: service + ":" + operation.OperationName, Code: reply.ErrorCode(), Message: reply.ErrorMessage()}
}

// Code is AWS's code for an explained error, or empty when AWS did not answer.
func Code(err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Code
	}
	return ""
}

// Denied reports whether the caller lacks the right to make the call.
func Denied(err error) bool { return slices.Contains(deniedCodes, Code(err)) }

// Refused reports whether err promises that the call changed nothing.
func Refused(err error) bool {
	return errors.Is(err, providers.ErrThrottled) || errors.Is(err, providers.ErrNoCapacity) || errors.Is(err, providers.ErrMisconfigured)
}

// Unanswered reports whether a read failed with no cause that Tenure knows, as it does when it touches a zone that is down.
func Unanswered(err error) bool { return err != nil && !Refused(err) }
