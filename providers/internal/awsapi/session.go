// Package awsapi holds what the AWS providers share: the clients, the meaning
// of AWS's errors, and the rules for which instances are a cluster's own.
package awsapi

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/tenure-project/tenure/internal/fence"
)

// requestTimeout outlasts SQS's long poll. The SDK by itself would wait for ever.
const requestTimeout = time.Minute

// Session is one cluster's way to AWS. It reads no credentials until first used.
type Session struct {
	Cluster string
	Log     *slog.Logger
	// Fence, if set before the first call, can stop any request.
	Fence fence.Check

	given   *aws.Config
	mu      sync.Mutex
	clients *Clients
	shifts  shiftMemory
}

// NewSession uses the SDK's default chain when given is nil.
func NewSession(cluster string, given *aws.Config, log *slog.Logger) *Session {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Session{Cluster: cluster, Log: log, given: given}
}

// Clients are the services of one region.
type Clients struct {
	Region      string
	EC2         *ec2.Client
	AutoScaling *autoscaling.Client
	EKS         *eks.Client
	Events      *eventbridge.Client
	IAM         *iam.Client
	SQS         *sqs.Client
	SSM         *ssm.Client
	STS         *sts.Client
	ZonalShift  *arczonalshift.Client
	// Pricing is nil in a partition that has no Pricing API.
	Pricing *pricing.Client
}

// Clients gives the clients for work on the cluster, which must have a name.
func (s *Session) Clients(ctx context.Context) (*Clients, error) {
	if s.Cluster == "" {
		return nil, Misconfigured("the EKS cluster's name is not known: give --cluster-name")
	}
	return s.RegionClients(ctx)
}

// RegionClients gives the clients for work that concerns no cluster.
func (s *Session) RegionClients(ctx context.Context) (*Clients, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients != nil {
		return s.clients, nil
	}
	cfg, err := s.load(ctx)
	if err != nil {
		return nil, Misconfigured("reading the AWS configuration: %v", err)
	}
	if cfg.Region == "" {
		return nil, Misconfigured("no AWS region is set: set AWS_REGION")
	}
	if s.Fence != nil {
		cfg.HTTPClient = fenced(cfg.HTTPClient, s.Fence)
	}
	s.clients = &Clients{
		Region:      cfg.Region,
		EC2:         ec2.NewFromConfig(cfg),
		AutoScaling: autoscaling.NewFromConfig(cfg),
		EKS:         eks.NewFromConfig(cfg),
		Events:      eventbridge.NewFromConfig(cfg),
		IAM:         iam.NewFromConfig(cfg),
		SQS:         sqs.NewFromConfig(cfg),
		SSM:         ssm.NewFromConfig(cfg),
		STS:         sts.NewFromConfig(cfg),
		ZonalShift:  arczonalshift.NewFromConfig(cfg),
	}
	if region := pricingRegion(cfg.Region); region != "" {
		s.clients.Pricing = pricing.NewFromConfig(cfg, func(o *pricing.Options) { o.Region = region })
	}
	return s.clients, nil
}

func (s *Session) load(ctx context.Context) (aws.Config, error) {
	if s.given != nil {
		return *s.given, nil
	}
	return config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)), config.WithAppID("tenure"))
}

func fenced(client aws.HTTPClient, check fence.Check) aws.HTTPClient {
	if client == nil {
		client = awshttp.NewBuildableClient()
	}
	buildable, ok := client.(*awshttp.BuildableClient)
	if !ok {
		return check.Requests(client.Do)
	}
	// Unless the client is frozen, the SDK may give it another dialer.
	return buildable.WithTransportOptions(func(t *http.Transport) { t.DialContext = check.Dial(t.DialContext) }).Freeze()
}

// pricingRegion is the nearest of the few regions that serve prices.
func pricingRegion(region string) string {
	area, _, _ := strings.Cut(region, "-")
	switch {
	case strings.Contains(region, "-gov-"), strings.Contains(region, "-iso"), area == "eusc":
		return ""
	case area == "cn":
		return "cn-northwest-1"
	case area == "eu":
		return "eu-central-1"
	case area == "ap":
		return "ap-south-1"
	}
	return "us-east-1"
}

// RetryOnlyThrottles is the retryer for a call that must not take effect twice.
//
// The SDK's own repeats a call whose reply was lost. It would then also report
// the last attempt's refusal as if no attempt had got through.
func RetryOnlyThrottles(usual aws.Retryer) aws.Retryer {
	return throttleRetryer{usual}
}

type throttleRetryer struct{ aws.Retryer }

func (throttleRetryer) IsErrorRetryable(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary
}

// Pages gathers every page of an SDK paginator.
func Pages[Page, Item, Options any](ctx context.Context, paginator interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}, items func(Page) []Item) ([]Item, error) {
	var all []Item
	for paginator.HasMorePages() {
		page, err := paginator.NextPage(ctx)
		if err != nil {
			return nil, Explain(err)
		}
		all = append(all, items(page)...)
	}
	return all, nil
}
