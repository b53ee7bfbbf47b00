package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers"
)

var dumpedBehaviour = behaviour{startup: defaultStartup, shutdown: defaultShutdown}

// restore brings a dump to life: a machine for each node, and a controller for each owner of pods.
func (c *Cluster) restore(dump []runtime.Object) error {
	for _, object := range dump {
		switch o := object.(type) {
		case *corev1.Node:
			if err := c.restoreNode(o); err != nil {
				return badinput.In("node "+o.Name, err)
			}
		case *policyv1.PodDisruptionBudget:
			c.addBudget(o)
		case *v1alpha1.Tenure:
			c.API.Tenures.Put(o)
		case *corev1.PersistentVolumeClaim:
			c.API.Claims.Put(o)
		case *corev1.PersistentVolume:
			c.API.Volumes.Put(o)
		case *storagev1.StorageClass:
			c.API.StorageClasses.Put(o)
		case *storagev1.CSINode:
			c.API.CSINodes.Put(o)
		case *appsv1.ReplicaSet:
			c.API.ReplicaSets.Put(o)
		case *appsv1.StatefulSet:
			c.API.StatefulSets.Put(o)
		case *corev1.Namespace:
			c.API.Namespaces.Put(o)
		default:
			c.restoreDevices(o)
		}
	}
	c.noteDumpedSlices()
	for _, object := range dump {
		switch o := object.(type) {
		case *appsv1.DaemonSet:
			c.API.DaemonSets.Put(o)
			template := &corev1.Pod{ObjectMeta: o.Spec.Template.ObjectMeta, Spec: o.Spec.Template.Spec}
			template.Namespace = o.Namespace
			c.workloads[o.Namespace+"/"+o.Name] = c.newWorkload(scenario.DaemonSet, o.Name, ownedBy(template, scenario.DaemonSet, o.Name), dumpedBehaviour)
		case *v1alpha1.Tenure:
			// Or the simulated cloud would seem to have withdrawn it. A Tenure whose machine is not in the dump needs none.
			if event := o.Status.Maintenance; event != nil && event.At.After(c.agenda.Now()) {
				_ = c.Cloud.Schedule(o.Status.ProviderID, &providers.Maintenance{At: event.At.UTC(), Why: event.Why, Reboot: event.Reboot, NotBefore: event.NotBefore.UTC()})
				c.SyncCloud()
			}
		case *storagev1.VolumeAttachment:
			if name := o.Spec.Source.PersistentVolumeName; name != nil && c.volumeNamed(*name) != nil && c.volumes[*name].on(o.Spec.NodeName) == nil {
				c.volumes[*name].attach(o)
			}
		}
	}
	owners := map[ownerKey]*workload{}
	for _, object := range dump {
		if pod, ok := object.(*corev1.Pod); ok && !apiserver.Finished(pod) {
			c.restorePod(pod, owners)
		} else if ok && countsForGang(pod) {
			// Its own workload has no replicas, so nothing takes its place.
			c.createPod(pod, c.newWorkload(scenario.Pod, pod.Name, c.templateOf(pod), dumpedBehaviour), nil)
		}
	}
	for _, object := range dump {
		if deployment, ok := object.(*appsv1.Deployment); ok {
			c.restoreDeployment(deployment)
		}
	}
	return nil
}

// restoreDeployment must follow the pods. A rollout that was under way stays as the dump has it.
func (c *Cluster) restoreDeployment(object *appsv1.Deployment) {
	w, d := c.workloads[object.Namespace+"/"+object.Name], view.NewDeployment(object)
	if w == nil || w.kind != scenario.Deployment || d.RollingOut || int(d.Replicas) != w.replicas || d.MovedFrom != w.template.Annotations[v1alpha1.AnnotationMovedFrom] {
		c.API.Deployments.Put(object)
		return
	}
	w.deploy(object, "")
}

func (c *Cluster) restoreNode(node *corev1.Node) error {
	bare := node.DeepCopy()
	view.Marks{}.ApplyTo(bare)
	bare.Spec.ProviderID = apiserver.MachineOf(node)
	if _, err := c.Cloud.Add(bare); err != nil {
		return err
	}
	restored := *node
	c.API.Nodes.Put(&restored)
	c.SyncCloud()
	switch ready := apiserver.Condition(node, corev1.NodeReady); ready.Status {
	case corev1.ConditionUnknown:
		c.Silence(&restored, false)
	case corev1.ConditionFalse:
		c.ReportFault(&restored, scenario.Fault{Type: ready.Type, Status: scenario.Status(ready.Status), Reason: ready.Reason, Message: ready.Message})
	}
	return nil
}

type ownerKey struct{ namespace, kind, name string }

func (c *Cluster) restorePod(object *corev1.Pod, owners map[ownerKey]*workload) {
	key := ownerKey{object.Namespace, string(scenario.Pod), object.Name}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind != "Node" {
		key.kind, key.name = owner.Kind, owner.Name
	}
	if key.kind != string(scenario.DaemonSet) && view.PerNode(object) {
		key.kind, key.name = string(scenario.DaemonSet), view.NewPod(object).DaemonKey().Name
	}
	w := owners[key]
	if w == nil {
		w = c.ownerOf(object, key)
		owners[key] = w
	}
	if w.kind == scenario.DaemonSet && object.Spec.NodeName == "" {
		return
	}
	c.standInForVolumes(object)
	p := c.createPod(object, w, c.budgetsOver(object))
	switch ordinal, _ := strconv.Atoi(strings.TrimPrefix(object.Name, w.name+"-")); {
	case w.kind == scenario.DaemonSet:
		w.onNode[object.Spec.NodeName] = p
		return
	case w.kind == scenario.StatefulSet:
		w.dumped[object.Name], w.replicas = c.templateOf(object), max(w.replicas, min(ordinal+1, scenario.MaxPods))
	case w.kind == scenario.Pod:
		w.replicas, w.created = w.replicas+1, w.created+1
	case p.active():
		w.replicas++
	}
	w.members = append(w.members, p)
}

// standInForVolumes gives each claim that the dump lacks a disk in the pod's zone. A pod that a deadline moves would otherwise stay pending for ever.
func (c *Cluster) standInForVolumes(pod *corev1.Pod) {
	node := c.API.Nodes.Named(pod.Spec.NodeName)
	for i := range pod.Spec.Volumes {
		key := claimOf(pod, &pod.Spec.Volumes[i])
		if node == nil || !c.scenario.Gaps.Claims[key] {
			continue
		}
		if c.API.Claims.Get(key) == nil {
			c.addClaim(key, storageClass)
		}
		if claim := c.API.Claims.Get(key); c.API.Volumes.Named(claim.Spec.VolumeName) == nil {
			c.provision(claim, node, scenario.Zonal)
		}
		// The real volume may be shared, so the stand-in keeps no pod waiting: it spans the zones of its pods, and attaches to many nodes.
		c.API.Volumes.Edit(c.API.Volumes.Named(c.API.Claims.Get(key).Spec.VolumeName), func(disk *corev1.PersistentVolume) {
			if disk.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}; disk.Spec.NodeAffinity != nil && !view.NewNode(node).Reaches(disk) {
				disk.Spec.NodeAffinity = nil
			}
		})
	}
}

// ownerOf makes a workload of a pod's owner. One of an unknown kind is taken to keep its number of pods, as a Deployment does.
func (c *Cluster) ownerOf(object *corev1.Pod, key ownerKey) *workload {
	id, kind := key.namespace+"/"+key.name, scenario.Kind(key.kind)
	if known := c.workloads[id]; known != nil && known.kind == scenario.DaemonSet && kind == scenario.DaemonSet {
		return known
	}
	if !slices.Contains([]scenario.Kind{scenario.StatefulSet, scenario.DaemonSet, scenario.Job, scenario.Pod}, kind) {
		kind = scenario.Deployment
		id = strings.TrimSuffix(id, "-"+object.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	}
	template := c.templateOf(object)
	if kind == scenario.DaemonSet {
		template.Spec.Affinity = nil // It names the one node of this pod.
	}
	w := c.newWorkload(kind, key.name, template, dumpedBehaviour)
	w.dumped = map[string]*corev1.Pod{}
	c.workloads[id] = cmp.Or(c.workloads[id], w)
	return w
}

// templateOf returns the pod that would take this one's place.
func (c *Cluster) templateOf(pod *corev1.Pod) *corev1.Pod {
	template := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences},
		Spec:       pod.Spec,
	}
	template.Spec.NodeName = ""
	if stored := c.API.TemplateOf(pod); stored != nil {
		template.Spec = admitted(stored, template.Spec)
	}
	return template
}

// admitted returns the spec of a pod that is made from the template. What an earlier pod has beyond that is taken to come from admission.
func admitted(template *corev1.PodSpec, spec corev1.PodSpec) corev1.PodSpec {
	spec.Containers, spec.InitContainers = admittedContainers(template.Containers, spec.Containers), admittedContainers(template.InitContainers, spec.InitContainers)
	spec.Resources, spec.Affinity = cmp.Or(template.Resources, spec.Resources), cmp.Or(template.Affinity, spec.Affinity)
	if len(template.NodeSelector) > 0 {
		spec.NodeSelector = scenario.Merged(spec.NodeSelector, template.NodeSelector)
	}
	if len(template.TopologySpreadConstraints) > 0 {
		spec.TopologySpreadConstraints = template.TopologySpreadConstraints
	}
	for _, toleration := range template.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(own corev1.Toleration) bool { return own.MatchToleration(&toleration) }) {
			spec.Tolerations = append(slices.Clip(spec.Tolerations), toleration)
		}
	}
	return spec
}

func admittedContainers(template, earlier []corev1.Container) []corev1.Container {
	containers := slices.Clone(earlier)
	for _, wanted := range template {
		at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == wanted.Name })
		if at < 0 {
			at, containers = len(containers), append(containers, corev1.Container{Name: wanted.Name, Ports: wanted.Ports, RestartPolicy: wanted.RestartPolicy})
		}
		requests := corev1.ResourceList{}
		for _, layer := range []corev1.ResourceList{containers[at].Resources.Requests, wanted.Resources.Limits, wanted.Resources.Requests} {
			maps.Copy(requests, layer)
		}
		containers[at].Resources.Requests = requests
	}
	return containers
}
