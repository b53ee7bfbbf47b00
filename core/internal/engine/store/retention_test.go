package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/core/internal/engine/store"
)

func TestAPauseOutlastsAShortRetention(t *testing.T) {
	w := et.New(t, et.Cluster{Pool: "budgets: [{nodes: 1, interval: 3h}]", Nodes: []et.Node{{Name: "a", Verdicts: et.Expires(v1alpha1.Eventual, 0)}}})
	w.Clock.Waits.Retention = time.Minute
	ended := clock.Stamp(et.At(0))
	w.View.Set(&v1alpha1.Tenure{
		ObjectMeta: metav1.ObjectMeta{Name: "gone", UID: "gone"}, Spec: v1alpha1.TenureSpec{Pool: et.PoolName},
		Status: v1alpha1.TenureStatus{Phase: v1alpha1.Retired, PhaseSince: ended, LastRetirement: &v1alpha1.PastRetirement{Reason: v1alpha1.Expired, EndedAt: *ended}},
	}, et.At(0))
	st := store.New(w.Fleet, w.Calls)
	st.Index("gone")

	w.Step(2 * time.Hour)
	st.DeleteOldTenures()
	assert.Empty(t, w.Take())
	assert.Equal(t, "Budget", et.Kinds(w.Admission.Blockers(w.Node("a"), &w.Node("a").Due[0])))

	w.Step(4 * time.Hour)
	st.DeleteOldTenures()
	assert.Equal(t, "DeleteTenure gone", w.Take())
}
