package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/history"
)

// What ReadHistory returns. Their JSON forms are those of `tenure history -o json`.
type (
	// History is what happened in a stretch of time.
	History = history.Report
	// PastRetirement is one attempt to replace, remove or reboot a node.
	PastRetirement = history.Retirement
	// PoolCost is what a pool's nodes cost.
	PoolCost = history.Cost
	// RunningPod is a pod that was asked about, and exists now.
	RunningPod = history.RunningPod
)

// The limits of the history that the controller keeps.
const (
	DefaultHistoryRetention = history.DefaultRetention
	MaxHistoryBytes         = history.MaxBytes
)

// Records are the objects that a History is read from.
type Records struct {
	Pages   []v1alpha1.TenureHistory
	Tenures []v1alpha1.Tenure
	// Pods are those that have the name which is asked about. They let a question about a new pod find the one that it follows.
	Pods []corev1.Pod
	// Controller may be left out. It tells of one that has crashed, which the pages cannot.
	Controller Controller
}

// HistoryQuery chooses what a History has.
type HistoryQuery struct {
	// Name is that of a node, a pool, a pod or a workload, as NAME, KIND/NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME. Left out, it is the whole cluster.
	Name string
	// Namespace limits the pods and workloads. Without a Name, it stands for all that are in it.
	Namespace string
	// From, if left out, is as far back as the records go. Until, if left out, is now.
	From, Until time.Time
}

// ReadHistory answers a query. If that is about the cluster or a pool, it also gives the answer in the form of a Simulation, to be drawn as one.
func ReadHistory(records Records, query HistoryQuery, now time.Time) (*History, *Simulation) {
	q := history.Query{Subject: history.Subject{Name: query.Name, Namespace: query.Namespace}, From: query.From.UTC(), Until: now.UTC(), Pods: records.Pods}
	if !query.Until.IsZero() && query.Until.Before(now) {
		q.Until = query.Until.UTC()
	}
	if records.Controller.Stopped() {
		q.StoppedAt = records.Controller.LastSeen
	}
	log := history.Read(records.Pages, records.Tenures, now)
	report := log.Select(q)
	if !log.OfPools(q.Subject) {
		return report, nil
	}
	return report, log.AsSimulation(q, report)
}
