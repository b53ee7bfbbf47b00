package v1alpha1

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func lasting(hours time.Duration, by string) PauseRequest {
	return PauseRequest{Until: noon.Add(hours * time.Hour), By: by}
}

func annotationsOf(requests PauseRequests) map[string]string {
	annotations := map[string]string{}
	for key, value := range requests.Annotations() {
		if value != nil {
			annotations[key] = *value
		}
	}
	return annotations
}

func TestValuesThatPeopleSet(t *testing.T) {
	assert.Empty(t, PauseRequestsIn(nil))
	for value, want := range map[string]PauseRequests{
		"false": nil, "False": nil, "true": {{}}, "TRUE": {{}}, "until 2026-03-02T15:00:00+01:00": {lasting(2, "")},
	} {
		assert.Equal(t, want, PauseRequestsIn(map[string]string{AnnotationPaused: value}), value)
	}
	for _, value := range []string{"", "no", "2h", "until", "until tomorrow", "until 2026-03-02T14:00:00", "until 0001-01-01T00:00:00Z"} {
		request, found := PauseRequestsIn(map[string]string{AnnotationPaused: value}).Longest("p", noon.AddDate(100, 0, 0))
		require.True(t, found, value)
		assert.Contains(t, request.Reason, `is "`+value+`", which counts as "true"`)
	}
}

func TestARecordCountsOnlyBesideItsOwnValue(t *testing.T) {
	requests := PauseRequests{lasting(1, "first"), lasting(2, "second")}.Excepting("p")
	annotations := annotationsOf(requests)
	assert.Equal(t, "until 2026-03-02T14:00:00Z", annotations[AnnotationPaused])
	assert.Equal(t, requests, PauseRequestsIn(annotations))

	annotations[AnnotationPaused] = "true"
	assert.Equal(t, PauseRequests{{}}, PauseRequestsIn(annotations), "an end that was left behind cuts no later pause short")
	annotations[AnnotationPauseRequests] = "[{"
	assert.Equal(t, PauseRequests{{}}, PauseRequestsIn(annotations))
	assert.Empty(t, annotationsOf(nil))
}

func TestNobodyShortensAnothersPause(t *testing.T) {
	ofAll := PauseRequest{By: "first", ClusterWide: true}
	for name, c := range map[string]struct {
		given PauseRequests
		want  PauseRequest
	}{
		"another's is longer":       {PauseRequests{lasting(3, "first"), lasting(1, "second")}, lasting(3, "first")},
		"another's has no end":      {PauseRequests{{By: "first"}, lasting(1, "second")}, PauseRequest{By: "first"}},
		"another's is shorter":      {PauseRequests{lasting(1, "first"), lasting(2, "second")}, lasting(2, "second")},
		"their own":                 {PauseRequests{{By: "first"}, lasting(1, "first")}, lasting(1, "first")},
		"their own, over another's": {PauseRequests{lasting(2, "first"), lasting(3, "second"), lasting(1, "second")}, lasting(2, "first")},
		"their own of every pool":   {PauseRequests{ofAll, lasting(1, "first")}, ofAll},
		"one that names nobody":     {PauseRequests{{}, lasting(1, "")}, PauseRequest{}},
	} {
		var stored PauseRequests
		for _, request := range c.given {
			stored = PauseRequestsIn(annotationsOf(stored.With(request, noon)))
		}
		longest, found := stored.Longest("p", noon)
		assert.True(t, found, name)
		c.want.Since = noon
		assert.Equal(t, c.want, longest, name)
	}
}

func TestAPauseThatIsExtendedKeepsItsStart(t *testing.T) {
	later := noon.Add(time.Minute)
	first := PauseRequests{}.With(lasting(1, "first"), noon)
	assert.Equal(t, noon, first.With(lasting(2, "first"), later).Since("p", later))
	assert.Equal(t, later, first.Excepting("p").With(lasting(2, "second"), later).Since("p", later), "it was resumed in between")
	assert.Equal(t, noon.Add(2*time.Hour), first.With(lasting(3, "first"), noon.Add(2*time.Hour)).Since("p", noon.Add(2*time.Hour)), "it had run out")
}

func TestAPauseEndsAtItsTimeOrForTheExcepted(t *testing.T) {
	requests := PauseRequests{lasting(1, "first")}.Excepting("free")
	holds := func(pool types.UID, after time.Duration) bool {
		_, found := requests.Longest(pool, noon.Add(after))
		return found
	}
	assert.True(t, holds("p", time.Hour-time.Second))
	assert.False(t, holds("p", time.Hour))
	assert.False(t, holds("free", 0))
	requests = requests.With(lasting(2, "second"), noon.Add(time.Hour))
	assert.Len(t, requests, 1, "one that has ended is dropped")
	assert.True(t, holds("free", time.Hour))
}
