package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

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
