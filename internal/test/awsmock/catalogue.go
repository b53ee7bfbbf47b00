//go:build e2e

package awsmock

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Prices are the on-demand ones of the Cloud's Pricing API. They are not AWS's,
// so that a test can tell them from the built-in ones. Spot costs half.
var Prices = map[string]float64{"m5.large": 0.11, "m5.xlarge": 0.22, "m6g.large": 0.09, "g5.xlarge": 1.2}

func imageID(name string) string { return fmt.Sprintf("ami-%x", sha256.Sum256([]byte(name)))[:21] }

// ReleaseImages makes every alias point at a new image, but for pinned ones.
func (c *Cloud) ReleaseImages() { c.locked(func() { c.release++ }) }

// imageParameter matches the parameters that the Cloud has: the latest images, and one release of each family.
var imageParameter = regexp.MustCompile(`^/aws/service/(` +
	`eks/optimized-ami/1\.35/amazon-linux-2023/(x86_64|arm64)/(standard|nvidia)/(recommended|amazon-eks-node-al2023-\w+-\w+-1\.35-v20260115)|` +
	`bottlerocket/aws-k8s-1\.35(-nvidia)?/(x86_64|arm64)/(latest|1\.52\.0))/image_id$`)

func (c *Cloud) getParameters(k call) reply {
	type parameter struct{ Name, Value string }
	var (
		request struct{ Names []string }
		answer  struct {
			Parameters        []parameter
			InvalidParameters []string
		}
	)
	if err := json.Unmarshal(k.body, &request); err != nil || len(request.Names) > 10 {
		return k.refuse("ValidationException", "give at most 10 names")
	}
	if !strings.Contains(string(k.body), "/aws/service/") {
		return c.forward(k) // moto has the account's own.
	}
	for _, name := range request.Names {
		switch {
		case !imageParameter.MatchString(name):
			answer.InvalidParameters = append(answer.InvalidParameters, name)
		case strings.Contains(name, "/recommended/"), strings.Contains(name, "/latest/"):
			answer.Parameters = append(answer.Parameters, parameter{name, imageID(name + strconv.Itoa(c.release))})
		default:
			answer.Parameters = append(answer.Parameters, parameter{name, imageID(name)})
		}
	}
	return jsonReply(answer)
}

// getProducts gives one product a page.
func (c *Cloud) getProducts(k call) reply {
	var request struct{ NextToken string }
	var answer struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}
	if json.Unmarshal(k.body, &request) != nil || !strings.Contains(string(k.body), `"Shared"`) {
		return jsonReply(answer)
	}
	names := slices.Sorted(maps.Keys(Prices))
	page, _ := strconv.Atoi(request.NextToken)
	answer.PriceList = []string{fmt.Sprintf(`{"product": {"productFamily": "Compute Instance", "attributes": {"instanceType": %q}},
		"terms": {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": {"unit": "Hrs", "pricePerUnit": {"USD": "%.10f"}}}}}}}`, names[page], Prices[names[page]])}
	if page+1 < len(names) {
		answer.NextToken = strconv.Itoa(page + 1)
	}
	return jsonReply(answer)
}

// describeSpotPrices follows each price with an older, wrong one.
func (c *Cloud) describeSpotPrices(k call) reply {
	var items strings.Builder
	for name, price := range Prices {
		for _, zone := range []string{ZoneA, ZoneB} {
			for age, share := range []float64{0.5, 0.9} {
				fmt.Fprintf(&items, "<item><instanceType>%s</instanceType><availabilityZone>%s</availabilityZone><spotPrice>%f</spotPrice><timestamp>%s</timestamp></item>",
					name, zone, price*share, time.Now().Add(-time.Duration(age)*time.Hour).UTC().Format(time.RFC3339))
			}
		}
	}
	return k.xmlReply("<spotPriceHistorySet>%s</spotPriceHistorySet>", items.String())
}

func (c *Cloud) describeInstanceTypes(k call) reply {
	for i, name := range c.InstanceTypes {
		k.form.Set(fmt.Sprint("InstanceType.", i+1), name)
	}
	return c.paged(k, "instanceTypeSet")
}

func (c *Cloud) describeOfferings(k call) reply {
	for i, name := range c.InstanceTypes {
		k.form.Set("Filter.1.Name", "instance-type")
		k.form.Set(fmt.Sprint("Filter.1.Value.", i+1), name)
	}
	return c.paged(k, "instanceTypeOfferingSet")
}

// paged splits a list that moto gives whole in two pages, and asks moto only once.
func (c *Cloud) paged(k call, set string) reply {
	second := k.form.Has("NextToken")
	k.form.Del("NextToken")
	whole, ok := c.account.moto.catalogue.Load(k.form.Encode())
	if !ok {
		answer := c.forward(k)
		if answer.status != http.StatusOK {
			return answer
		}
		whole = answer
		c.account.moto.catalogue.Store(k.form.Encode(), whole)
	}
	var page reply
	whole.(reply).edited(func(root *element) {
		items := root.at(set)
		if half := len(items.Children) / 2; second {
			items.Children = items.Children[half:]
			page = k.xmlReply("%s", items)
		} else {
			items.Children = items.Children[:half]
			page = k.xmlReply("%s<nextToken>second</nextToken>", items)
		}
	})
	return page
}
