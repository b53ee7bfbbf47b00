package view

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/nodelabels"
)

// Deployment is what Tenure needs to know to restart a Deployment's rollout.
type Deployment struct {
	Key
	UID        types.UID
	Version    Version
	Generation int64
	Replicas   int32
	// NoSecondPod says why a rollout would not run a new pod beside the old one, if it would not.
	NoSecondPod string
	// Exclusive means that an old pod must have ended before a new one runs: the strategy is Recreate, or they would share a disk.
	Exclusive bool
	// RollingOut means that its pods are not yet those of its template. Stalled is its own account of a rollout that is failing.
	RollingOut bool
	Stalled    string
	// Owned means that another controller writes it.
	Owned bool
	// HostPath means that its pods use a folder of their node.
	HostPath bool
	// MovedFrom is the annotation that the last restart put on its template.
	MovedFrom string
}

// NewDeployment makes the compact form. It reads nothing else, so it may run on any goroutine.
func NewDeployment(object *appsv1.Deployment) *Deployment {
	status := &object.Status
	d := &Deployment{
		Key: keyOf(object), UID: object.UID, Version: versionOf(object.ResourceVersion), Generation: object.Generation,
		Replicas: ptr.Deref(object.Spec.Replicas, 1), NoSecondPod: noSecondPod(&object.Spec),
		HostPath: slices.ContainsFunc(object.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }),
		Owned:    metav1.GetControllerOfNoCopy(object) != nil, MovedFrom: object.Spec.Template.Annotations[v1alpha1.AnnotationMovedFrom],
	}
	d.Exclusive = object.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType || slices.ContainsFunc(object.Spec.Template.Spec.Volumes, isDisk)
	// A hand-written Deployment has no status, and is taken to be at rest.
	d.RollingOut = status.ObservedGeneration != 0 && status.ObservedGeneration < object.Generation || status.UpdatedReplicas < status.Replicas
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue ||
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse && d.Stalled == "" {
			d.Stalled = cmp.Or(c.Message, c.Reason)
		}
	}
	return d
}

// noSecondPod reads the spec as the Deployment controller would for one replica.
func noSecondPod(spec *appsv1.DeploymentSpec) string {
	usual, update := intstr.FromString("25%"), ptr.Deref(spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	surge, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxSurge, &usual), 1, true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxUnavailable, &usual), 1, false)
	switch volumes := spec.Template.Spec.Volumes; {
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its strategy is Recreate"
	case surge < 1 || unavailable > 0:
		return "its strategy stops the old pod first"
	case spec.Paused:
		return "it is paused"
	case spec.Template.Spec.NodeName != "":
		return "its template names the node"
	case slices.ContainsFunc(volumes, isDisk):
		return "two pods cannot share its volume " + volumes[slices.IndexFunc(volumes, isDisk)].Name
	default:
		return ""
	}
}

// isDisk reports whether the volume is storage that is named in the pod, and that only one node may be able to use. Claims say so themselves.
func isDisk(v corev1.Volume) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil || v.ISCSI != nil || v.FC != nil ||
		v.RBD != nil || v.VsphereVolume != nil || v.PortworxVolume != nil || v.FlexVolume != nil
}

// deploymentIndex holds the Deployments, and what the API server has said about restarting them.
type deploymentIndex struct {
	byKey    map[Key]*Deployment
	refusals map[Key]Refusal
	denied   string
	// autoscaler is cluster-autoscaler's, while that has replicas.
	autoscaler *Deployment
}

// Autoscaler names cluster-autoscaler's Deployment, if that runs.
func (x deploymentIndex) Autoscaler() string {
	if d := x.autoscaler; d != nil && x.byKey[d.Key] == d {
		return d.String()
	}
	return ""
}

// Refusal is the API server's answer to a restart that it would not make.
type Refusal struct {
	At  time.Time
	Why string
}

// SetDeployment adds or updates a Deployment.
func (c *Cluster) SetDeployment(d *Deployment) {
	old := c.Deployments.byKey[d.Key]
	if old != nil && d.Version.Before(old.Version) {
		return
	}
	c.Deployments.byKey[d.Key] = d
	if d.Replicas > 0 && nodelabels.NamesAutoscaler(d.Name) {
		c.Deployments.autoscaler = d
	}
	same := *d
	if old != nil {
		same.Version = old.Version
	}
	if old == nil && d.Replicas == 1 || old != nil && same != *old && (old.Replicas == 1 || d.Replicas == 1) {
		c.restartsChanged()
	}
}

// DeleteDeployment removes a Deployment.
func (c *Cluster) DeleteDeployment(key Key) {
	delete(c.Deployments.byKey, key)
	delete(c.Deployments.refusals, key)
	c.restartsChanged()
}

// RefuseRestart records that the API server would not restart one Deployment. A zero Refusal records that it has.
func (c *Cluster) RefuseRestart(key Key, refusal Refusal) {
	c.Deployments.refusals[key] = refusal
	c.restartsChanged()
}

// DenyRestarts records why the controller may not read or restart Deployments at all, or with "" that it may.
func (c *Cluster) DenyRestarts(why string) {
	if c.Deployments.denied != why {
		c.Deployments.denied = why
		c.restartsChanged()
	}
}

func (c *Cluster) restartsChanged() {
	c.changed(func(changes *Changes) { changes.Other, changes.Blocking = true, true })
}

// Get returns the Deployment of that name, or nil.
func (x deploymentIndex) Get(key Key) *Deployment { return x.byKey[key] }

// Refusal returns the last refusal to restart the Deployment, which is zero if there has been none.
func (x deploymentIndex) Refusal(key Key) Refusal { return x.refusals[key] }

// Denied says why no Deployment can be restarted, if that is so.
func (x deploymentIndex) Denied() string { return x.denied }
