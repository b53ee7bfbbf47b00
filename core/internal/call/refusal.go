package call

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refusal is a write that the API server keeps refusing.
type Refusal struct {
	Key
	// Tenure names the one that the write is for, and Pool its pool. Either may be empty.
	Tenure, Pool string
	// Message is the API server's, on one line.
	Message string
}

// writes says what each kind of write does to its subject.
var writes = map[Kind]string{
	SaveTenure: "write Tenure", DeleteTenure: "delete Tenure", SavePoolStatus: "write the status of pool",
	EditNode: "update node", DeleteNode: "delete node",
	EvictPod: "evict pod", DeletePod: "delete pod", SteerPod: "add a toleration to pod", RestartRollout: "restart Deployment",
	CreateJob: "create Job", StartJob: "start Job", StopJob: "delete Job",
}

// RefusedTo begins the sentence for a refusal of that kind. `tenure explain` finds refusals in a pool's conditions by it.
func RefusedTo(kind Kind) string { return "the API server refused to " + writes[kind] }

func (r Refusal) String() string {
	return fmt.Sprintf("%s %s: %s", RefusedTo(r.Kind), r.Subject, r.Message)
}

// Writes reports whether such a call writes to the API server.
func (k Kind) Writes() bool { return writes[k] != "" }

// Dispensable reports whether the engine goes on without such a write once it is refused.
func (k Kind) Dispensable() bool { return k == SteerPod || k == RestartRollout }

const (
	// refusalsInARow tells a rule from a passing fault. The back-off spreads that many tries over two seconds.
	refusalsInARow = 4
	// retriedWithin is how soon after its back-off a write is tried again, if it is still wanted.
	retriedWithin = 10 * time.Second
	// maxRefusalMessage has room for a policy's name and its message.
	maxRefusalMessage = 600
)

// refusalRun is the refusals of one call since it was last accepted.
type refusalRun struct {
	Refusal
	times    int
	latest   string
	lapsesAt time.Time
}

var webhookDenial = regexp.MustCompile(`admission webhook "[^"]*" denied the request`)

// DeniedByWebhook goes by the API server's words. The code is the webhook's choice, and that of Strimzi's drain cleaner is 500.
func DeniedByWebhook(err error) bool { return err != nil && webhookDenial.MatchString(err.Error()) }

// isRefusal reports whether an answer of the API server's is more than a lost race, a request to slow down, or a part of the usual way to move a pod.
func isRefusal(err error, expectsDenial bool) bool {
	switch {
	case DeniedByWebhook(err):
		return !expectsDenial
	case apierrors.IsInternalError(err):
		// This is the answer if a webhook cannot be reached, and if two PodDisruptionBudgets cover a pod.
		return !expectsDenial || strings.Contains(err.Error(), "webhook")
	default:
		return Refused(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	}
}

// noteRefusal takes the result of a call, once its back-off is set.
func (l *Ledger) noteRefusal(e *entry, result *Result) {
	run := l.refusals[result.Key]
	_, answered := errors.AsType[*apierrors.StatusError](result.Err)
	switch {
	case !result.Kind.Writes():
		return
	case isRefusal(result.Err, e.expectsDenial):
		if run == nil {
			// After a pause the back-off is still long, so the earlier failures count.
			run = &refusalRun{Refusal: Refusal{Key: result.Key, Tenure: e.tenure, Pool: e.pool, Message: oneLine(result.Err.Error())}, times: max(0, e.failures-1)}
			l.refusals[result.Key] = run
		}
		// A message that differs with each try would otherwise cost a write each time.
		message := oneLine(result.Err.Error())
		if run.times == 0 || message == run.latest {
			run.Message = message
		}
		run.times, run.latest = run.times+1, message
	case run == nil:
		return
	case result.Err == nil || answered && retryAfter(result.Err) == 0:
		delete(l.refusals, result.Key)
		return
	}
	if run.lapsesAt = e.notBefore.Add(retriedWithin); result.Kind.Dispensable() {
		run.lapsesAt = e.notBefore.Add(forgetCallAfter)
	}
}

func oneLine(message string) string {
	message = strings.Join(strings.Fields(message), " ")
	return strings.ToValidUTF8(message[:min(len(message), maxRefusalMessage)], "")
}

// Refusals lists the writes that are being refused, by kind and subject. One is dropped when it is accepted, or is no longer asked for.
// A dispensable write is never tried again, so it is listed after one refusal, and for ten minutes.
func (l *Ledger) Refusals() (standing []Refusal) {
	maps.DeleteFunc(l.refusals, func(key Key, run *refusalRun) bool { return !l.UnderWay(key) && l.clock.Reached(run.lapsesAt) })
	for _, run := range l.refusals {
		if run.times >= refusalsInARow || run.Kind.Dispensable() {
			standing = append(standing, run.Refusal)
		}
	}
	slices.SortFunc(standing, func(a, b Refusal) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Variant, b.Variant))
	})
	return standing
}

// owner names the Tenure and the pool that a call is for, as far as it says.
func (c *Call) owner() (tenure, pool string) {
	switch {
	case c.Tenure != nil:
		return c.Tenure.Name, c.Tenure.Spec.Pool
	case c.TenurePool != nil:
		return "", c.TenurePool.Name
	default:
		return c.For, ""
	}
}
