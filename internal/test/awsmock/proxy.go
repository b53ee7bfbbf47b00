//go:build e2e

package awsmock

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Fault makes the proxy mistreat the calls of one action.
type Fault struct {
	// Action is as AWS names it, such as CreateFleet.
	Action string
	// Times is how many calls it affects; 0 is all, until ClearFaults.
	Times int
	// Code refuses the call with this error.
	Code string
	// Message is that error's, if not "injected".
	Message string
	// LoseReply lets the call take effect, and then cuts the connection.
	LoseReply bool
	// LoseRequest cuts the connection, and the call has no effect.
	LoseRequest bool
	// Then runs just before the caller would hear anything.
	Then func()
}

// Inject adds a fault. Those for one action take turns in the order given.
func (c *Cloud) Inject(fault Fault) { c.locked(func() { c.faults = append(c.faults, &fault) }) }

// ClearFaults ends every injected fault.
func (c *Cloud) ClearFaults() { c.locked(func() { c.faults = nil }) }

// Calls counts the requests for an action that reached the proxy.
func (c *Cloud) Calls(action string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[action]
}

// Changes counts the requests that were not merely reads.
func (c *Cloud) Changes() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for action, calls := range c.calls {
		if !isRead(action) {
			count += calls
		}
	}
	return count
}

func isRead(action string) bool {
	return slices.ContainsFunc([]string{"Describe", "Get", "List", "ReceiveMessage", DryRun}, func(prefix string) bool { return strings.HasPrefix(action, prefix) })
}

// call is one request. form is set for the services that speak XML, and body for the others.
type call struct {
	ctx             context.Context
	request         *http.Request
	service, action string
	form            url.Values
	body            []byte
}

func readCall(request *http.Request) call {
	body, _ := io.ReadAll(request.Body)
	// A call goes on when its caller dies, as it does at AWS.
	k := call{ctx: context.WithoutCancel(request.Context()), request: request, service: serviceOf(request), body: body}
	switch k.service {
	case "ec2", "autoscaling", "iam", "sts":
		k.form, _ = url.ParseQuery(string(body))
		k.action = k.form.Get("Action")
		if k.form.Get("DryRun") == "true" {
			k.action = DryRun + k.action
		}
	case "eks":
		k.action = "DescribeCluster"
		if strings.Contains(request.URL.Path, "/node-groups/") {
			k.action = "DescribeNodegroup"
		} else if strings.Contains(request.URL.Path, "/access-entries/") {
			k.action = "DescribeAccessEntry"
		}
	case "arc-zonal-shift":
		k.action = "GetManagedResource"
	default:
		_, k.action, _ = strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	}
	if k.action == "ReceiveMessage" {
		k.ctx = request.Context()
	}
	return k
}

// list reads a parameter like InstanceId.1, InstanceId.2.
func (k call) list(name string) (values []string) {
	for i := 1; k.form.Has(fmt.Sprint(name, ".", i)); i++ {
		values = append(values, k.form.Get(fmt.Sprint(name, ".", i)))
	}
	return values
}

// ServeHTTP is the proxy.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	k := readCall(request)
	fault := c.nextFault(k.action)
	var answer reply
	switch {
	case fault.Code != "":
		answer = k.refuse(fault.Code, cmp.Or(fault.Message, "injected"))
	case fault.LoseRequest:
	case k.service == "sqs":
		answer = c.forward(k)
	default:
		c.mu.Lock()
		answer = c.answer(k)
		c.mu.Unlock()
		if !isRead(k.action) {
			c.account.touch()
		}
	}
	if fault.Then != nil {
		fault.Then()
	}
	if fault.LoseReply || fault.LoseRequest {
		panic(http.ErrAbortHandler)
	}
	if answer.code != "" {
		w.Header().Set("X-Amzn-Errortype", answer.code)
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // The caller may have been killed.
}

func (c *Cloud) nextFault(action string) Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[action]++
	i := slices.IndexFunc(c.faults, func(fault *Fault) bool { return fault.Action == action })
	if i < 0 {
		return Fault{}
	}
	fault := c.faults[i]
	if fault.Times--; fault.Times == 0 {
		c.faults = slices.Delete(c.faults, i, i+1)
	}
	return *fault
}

func (c *Cloud) answer(k call) reply {
	c.record(k)
	handlers := map[string]func(call) reply{
		"CreateFleet":                         c.createFleet,
		"CreateLaunchTemplate":                c.createLaunchTemplate,
		"DescribeCapacityReservations":        c.describeReservations,
		"DescribeSubnets":                     c.describeSubnets,
		"DescribeInstances":                   c.withSpotMembers(c.describeInstances),
		"DescribeInstanceStatus":              c.describeInstanceStatus,
		"DescribeLaunchTemplates":             c.describeLaunchTemplates,
		"RebootInstances":                     c.rebootInstances,
		"DescribeInstanceTypes":               c.describeInstanceTypes,
		"DescribeInstanceTypeOfferings":       c.describeOfferings,
		"DescribeSpotPriceHistory":            c.describeSpotPrices,
		"DescribeImages":                      c.describeImages,
		"DescribeCluster":                     c.withAccessConfig(c.withShiftConfig(c.describeCluster)),
		"DescribeAccessEntry":                 c.describeAccessEntry,
		DryRun + "RunInstances":               c.dryRunInstances,
		"GetManagedResource":                  c.getManagedResource,
		"GetProducts":                         c.getProducts,
		"GetParameters":                       c.getParameters,
		"DescribeAutoScalingGroups":           c.describeGroups,
		"DescribeScalingActivities":           c.describeActivities,
		"SetDesiredCapacity":                  c.setDesiredCapacity,
		"TerminateInstanceInAutoScalingGroup": c.terminateMember,
		"CompleteLifecycleAction":             c.completeHook,
		"DescribeInstanceRefreshes":           c.describeRefreshes,
		"DescribeNodegroup":                   c.describeNodegroup,
	}
	if handler, ok := handlers[k.action]; ok {
		return handler(k)
	}
	return c.forward(k)
}

func (c *Cloud) forward(k call) reply {
	body := k.body
	if k.form != nil {
		body = []byte(k.form.Encode())
	}
	request, err := http.NewRequestWithContext(k.ctx, k.request.Method, "http://"+c.account.moto.address+k.request.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return k.refuse("InternalError", err.Error())
	}
	request.Header = k.request.Header.Clone()
	response, err := c.account.Do(request)
	if err != nil {
		return k.refuse("InternalError", err.Error())
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return k.refuse("InternalError", err.Error())
	}
	return reply{status: response.StatusCode, body: body, code: response.Header.Get("X-Amzn-Errortype")}
}
