package main

import (
	"context"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1apply "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

const labelApp = "app"

type deployment struct {
	name          string
	replicas      int
	milliCPU, mib int64
	// spread keeps the pods even over the zones.
	spread bool
	// maxUnavailable is that of its PodDisruptionBudget, if it has one.
	maxUnavailable string
}

// mixedDeployments have 4,000 pods of 30 sizes at scale 1.
func mixedDeployments(scale float64) []deployment {
	replicas, cpus, memories := []int{25, 50, 125, 200}, []int64{100, 250, 500, 1000, 1500}, []int64{128, 256, 512, 1024, 2048, 4096}
	deployments := make([]deployment, 40)
	for i := range deployments {
		deployments[i] = deployment{
			name:     fmt.Sprintf("app-%02d", i),
			replicas: scaled(replicas[i%len(replicas)], scale),
			milliCPU: cpus[i%len(cpus)],
			mib:      memories[i%len(memories)],
		}
	}
	return deployments
}

func scaled(count int, scale float64) int { return max(1, int(math.Round(float64(count)*scale))) }

func countPods(deployments []deployment) (pods int) {
	for _, d := range deployments {
		pods += d.replicas
	}
	return pods
}

func (d deployment) requests() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(d.milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(d.mib<<20, resource.BinarySI),
	}
}

// deploy creates the Deployments, or scales them.
func (t *trial) deploy(ctx context.Context, deployments []deployment) error {
	for _, d := range deployments {
		t.mu.Lock()
		changed := t.history.want(d.name, d.replicas)
		t.mu.Unlock()
		if !changed {
			continue
		}
		labels := map[string]string{labelApp: d.name}
		container := corev1apply.Container().WithName("main").WithImage("none").
			WithResources(corev1apply.ResourceRequirements().WithRequests(d.requests()))
		// At a small scale some have one replica. The figures count evictions, and would miss their restarts.
		evicted := map[string]string{v1alpha1.AnnotationMove: string(v1alpha1.Evict)}
		selector, pod := metav1apply.LabelSelector().WithMatchLabels(labels), corev1apply.PodSpec().WithContainers(container)
		if d.spread {
			pod.WithTopologySpreadConstraints(corev1apply.TopologySpreadConstraint().
				WithMaxSkew(1).WithTopologyKey(corev1.LabelTopologyZone).WithWhenUnsatisfiable(corev1.DoNotSchedule).WithLabelSelector(selector))
		}
		spec := appsv1apply.DeploymentSpec().WithReplicas(int32(d.replicas)).WithSelector(selector).
			WithTemplate(corev1apply.PodTemplateSpec().WithLabels(labels).WithAnnotations(evicted).WithSpec(pod))
		if err := t.box.Client.Apply(ctx, appsv1apply.Deployment(d.name, metav1.NamespaceDefault).WithSpec(spec), client.FieldOwner("bench")); err != nil {
			return err
		}
	}
	return nil
}

const disruptionBudget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {maxUnavailable: %[2]s, selector: {matchLabels: {app: %[1]s}}}
`

// protect creates the PodDisruptionBudgets of the Deployments that have one.
func (t *trial) protect(ctx context.Context, deployments []deployment) error {
	for _, d := range deployments {
		if d.maxUnavailable == "" {
			continue
		}
		if err := t.apply(ctx, fmt.Appendf(nil, disruptionBudget, d.name, d.maxUnavailable)); err != nil {
			return err
		}
	}
	return nil
}
