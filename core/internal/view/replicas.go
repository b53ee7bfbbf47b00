package view

import (
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

// App names the pods that stand in for each other: those of one controller, or of all of a Deployment's ReplicaSets.
type App struct {
	Namespace string
	Owner
}

// App returns the pod's, and false for a pod that is no replica: a bare one, a node's own, or one that runs to completion.
func (p *Pod) App() (App, bool) {
	if p == nil || p.Owner == (Owner{}) || !p.Workload() || p.RunsToCompletion {
		return App{}, false
	}
	app := App{p.Namespace, p.Owner}
	if hash := p.Shape.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" && p.Owner.Kind == "ReplicaSet" {
		if name, found := strings.CutSuffix(p.Owner.Name, hash); found {
			app.Owner = Owner{"Deployment", strings.TrimSuffix(name, "-")}
		}
	}
	return app, true
}

// Serving reports whether the pod is Ready, and not on its way out.
func (p *Pod) Serving() bool { return p.Ready && !p.Terminating() && !p.Finished() }

// Replicas counts an App's pods.
type Replicas struct {
	Count, Serving int
	// ShrankAt is when Count last fell below two. A controller takes a moment to make a pod again.
	ShrankAt time.Time
}

// replicaIndex keeps the counts up to date, one pod at a time.
type replicaIndex struct {
	byApp   map[App]Replicas
	sweptAt time.Time
}

// replace counts pod instead of old, which had the same name. Either may be nil.
func (x *replicaIndex) replace(old, pod *Pod, now time.Time) {
	app, _ := old.App()
	had := x.byApp[app].Count
	x.count(old, -1)
	x.count(pod, 1)
	if r := x.byApp[app]; had >= 2 && r.Count < 2 {
		r.ShrankAt = now
		x.byApp[app] = r
	}
	if now.Sub(x.sweptAt).Abs() > time.Hour {
		maps.DeleteFunc(x.byApp, func(_ App, r Replicas) bool { return r.Count == 0 && r.ShrankAt.Before(x.sweptAt) })
		x.sweptAt = now
	}
}

func (x *replicaIndex) count(pod *Pod, sign int) {
	app, replica := pod.App()
	// A terminating pod has already been replaced, except in a StatefulSet, which must wait to reuse the name.
	if !replica || pod.Terminating() && pod.Owner.Kind != "StatefulSet" {
		return
	}
	r := x.byApp[app]
	if r.Count += sign; pod.Serving() {
		r.Serving += sign
	}
	x.byApp[app] = r
}

// ReplicasOf counts the pods of an App.
func (c *Cluster) ReplicasOf(app App) Replicas { return c.replicas.byApp[app] }
