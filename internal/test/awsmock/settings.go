//go:build e2e

package awsmock

import (
	"maps"
	"net/url"
	"regexp"
)

type settingsState struct {
	// requests holds the last of each action, for the fields that moto does not apply.
	requests map[string]url.Values
	// architectures is by image.
	architectures map[string]string
	ipv6Services  string
}

func newSettingsState() settingsState {
	return settingsState{requests: map[string]url.Values{}, architectures: map[string]string{}}
}

func (c *Cloud) record(k call) { c.requests[k.action] = maps.Clone(k.form) }

// LastRequest gives the parameters of an action's last call to a service that speaks XML.
func (c *Cloud) LastRequest(action string) (form url.Values) {
	c.locked(func() { form = c.requests[action] })
	return form
}

// SetArchitecture changes an image's, which in moto is always x86_64.
func (c *Cloud) SetArchitecture(imageID, architecture string) {
	c.locked(func() { c.architectures[imageID] = architecture })
}

// UseIPv6 makes the cluster an IPv6 one, with this service range.
func (c *Cloud) UseIPv6(services string) { c.locked(func() { c.ipv6Services = services }) }

func (c *Cloud) describeImages(k call) reply {
	return c.forward(k).edited(func(root *element) {
		for _, image := range root.at("imagesSet").Children {
			if architecture, ok := c.architectures[image.at("imageId").Text]; ok {
				image.at("architecture").Text = architecture
			}
		}
	})
}

func (c *Cloud) describeCluster(k call) reply {
	answer := c.forward(k)
	if c.ipv6Services != "" {
		answer.body = ipv4Services.ReplaceAll(answer.body, []byte(`"ipFamily": "ipv6", "serviceIpv6Cidr": "`+c.ipv6Services+`"`))
	}
	return answer
}

var ipv4Services = regexp.MustCompile(`"serviceIpv4Cidr": *"[^"]*"`)
