package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestALeaseSaysWhetherAControllerRuns(t *testing.T) {
	lease := func(namespace, holder string, ago time.Duration) coordinationv1.Lease {
		return coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: noon.Add(-ago)}},
		}
	}
	of := func(leases ...coordinationv1.Lease) Controller { return controllerOf(leases, noon) }
	assert.Equal(t, Controller{Running: true, LastSeen: noon}, of(lease("new", "a", 0), lease("old", "b", time.Hour)))
	assert.True(t, of(lease("ours", "a", time.Minute)).Stopped(), "it has run out")
	assert.True(t, of(lease("ours", "", 0)).Stopped(), "it was handed back")
	assert.Zero(t, of(lease("kube-node-lease", "tenure", 0)), "it is a node's")
	assert.False(t, of().Stopped())
}
