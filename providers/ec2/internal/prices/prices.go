// Package prices knows what EC2 instances cost.
package prices

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/tenure-project/tenure/internal/ec2prices"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	onDemandMaxAge = 12 * time.Hour
	spotMaxAge     = 30 * time.Minute
	retryAfter     = 10 * time.Minute
	// pageTimeout is short because a private VPC drops calls to the Pricing API unanswered.
	pageTimeout = 10 * time.Second
)

// Market is an instance type in a zone.
type Market struct{ InstanceType, Zone string }

// List is hourly prices. Its maps are shared, and must not be changed.
type List struct {
	OnDemand map[string]float64
	Spot     map[Market]float64
}

// Book keeps prices fresh. The zero value is ready for use.
type Book struct {
	onDemand awsapi.Cached[map[string]float64]
	spot     awsapi.Cached[map[Market]float64]
}

// Get gives the best prices to be had, and warns where they are not the region's own.
func (b *Book) Get(ctx context.Context, session *awsapi.Session, clients *awsapi.Clients) (list List, warnings []string) {
	var err error
	list.OnDemand, err = b.onDemand.Get(ctx, onDemandMaxAge, retryAfter, func(ctx context.Context) (map[string]float64, error) {
		prices, err := fetchOnDemand(ctx, clients)
		if err != nil {
			session.Log.WarnContext(ctx, "cannot read on-demand prices", "error", err)
		}
		return prices, err
	})
	if err != nil && list.OnDemand == nil {
		list.OnDemand = ec2prices.OnDemand()
		warnings = append(warnings, "the Pricing API is out of reach, so on-demand prices are built-in ones for us-east-1, and newer types are left out: "+
			"allow pricing:GetProducts, and a route to its endpoint")
	}
	list.Spot, err = b.spot.Get(ctx, spotMaxAge, time.Minute, func(ctx context.Context) (map[Market]float64, error) {
		return fetchSpot(ctx, clients)
	})
	if err != nil && list.Spot == nil {
		warnings = append(warnings, "no spot instances are offered, for want of their prices: "+err.Error())
	}
	return list, warnings
}

func fetchOnDemand(ctx context.Context, clients *awsapi.Clients) (map[string]float64, error) {
	if clients.Pricing == nil {
		return nil, fmt.Errorf("no Pricing API serves %s", clients.Region)
	}
	// Some bare-metal types are listed only as dedicated.
	prices, err := fetchProducts(ctx, clients, term("tenancy", "Dedicated"), term("productFamily", "Compute Instance (bare metal)"))
	if err != nil {
		return nil, err
	}
	shared, err := fetchProducts(ctx, clients, term("tenancy", "Shared"))
	if err != nil {
		return nil, err
	}
	if len(shared) == 0 {
		return nil, errors.New("the Pricing API lists no instances for " + clients.Region)
	}
	maps.Copy(prices, shared)
	return prices, nil
}

func term(field, value string) types.Filter {
	return types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value}
}

func fetchProducts(ctx context.Context, clients *awsapi.Clients, terms ...types.Filter) (map[string]float64, error) {
	paginator := pricing.NewGetProductsPaginator(clients.Pricing, &pricing.GetProductsInput{
		ServiceCode: aws.String("AmazonEC2"),
		Filters: append(terms, term("regionCode", clients.Region), term("operatingSystem", "Linux"),
			term("preInstalledSw", "NA"), term("capacitystatus", "Used"), term("marketoption", "OnDemand")),
	})
	prices := map[string]float64{}
	for paginator.HasMorePages() {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := paginator.NextPage(pageCtx)
		cancel()
		if err != nil {
			return nil, awsapi.Explain(err)
		}
		for _, document := range page.PriceList {
			if name, price := parseProduct(document); name != "" && price > 0 {
				prices[name] = price
			}
		}
	}
	return prices, nil
}

// parseProduct gives a zero price for a document that holds none.
func parseProduct(document string) (instanceType string, price float64) {
	var item struct {
		Product struct {
			Attributes struct{ InstanceType string }
		}
		Terms struct {
			OnDemand map[string]struct {
				PriceDimensions map[string]struct {
					// PricePerUnit has one currency: CNY in China, and USD elsewhere.
					PricePerUnit map[string]string
				}
			}
		}
	}
	if json.Unmarshal([]byte(document), &item) != nil {
		return "", 0
	}
	for _, offer := range item.Terms.OnDemand {
		for _, dimension := range offer.PriceDimensions {
			for _, amount := range dimension.PricePerUnit {
				parsed, _ := strconv.ParseFloat(amount, 64)
				price = max(price, parsed)
			}
		}
	}
	return item.Product.Attributes.InstanceType, price
}

func fetchSpot(ctx context.Context, clients *awsapi.Clients) (map[Market]float64, error) {
	// A history that starts now holds the price in force for each market.
	paginator := ec2.NewDescribeSpotPriceHistoryPaginator(clients.EC2, &ec2.DescribeSpotPriceHistoryInput{
		ProductDescriptions: []string{"Linux/UNIX"}, StartTime: aws.Time(time.Now()),
	})
	history, err := awsapi.Pages(ctx, paginator, func(page *ec2.DescribeSpotPriceHistoryOutput) []ec2types.SpotPrice { return page.SpotPriceHistory })
	if err != nil {
		return nil, err
	}
	prices, newest := map[Market]float64{}, map[Market]time.Time{}
	for _, record := range history {
		market := Market{InstanceType: string(record.InstanceType), Zone: aws.ToString(record.AvailabilityZone)}
		price, _ := strconv.ParseFloat(aws.ToString(record.SpotPrice), 64)
		if at := aws.ToTime(record.Timestamp); price > 0 && !at.Before(newest[market]) {
			prices[market], newest[market] = price, at
		}
	}
	return prices, nil
}
