package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// Offerings lists what a pool's provider has. With no such pool, it is the built-in catalogue.
type Offerings func(pool string) []providers.Offering

// Populate builds the starting state: every pod that has room is running when the clock starts.
func (c *Cluster) Populate(offerings Offerings) error {
	c.populating = true
	defer func() { c.populating = false }()

	for _, pool := range c.scenario.Pools {
		object := pool.Object()
		object.Generation = 1
		c.API.Pools.Put(object)
		if pool.Grouped() {
			c.groups = append(c.groups, c.newGroup(pool))
		}
	}
	for i := range c.scenario.Workloads {
		for _, budget := range c.scenario.Workloads[i].DisruptionBudgets() {
			c.addBudget(budget)
		}
	}
	if err := c.restore(c.scenario.Dump); err != nil {
		return err
	}
	c.installDrivers(offerings)
	for i, group := range c.scenario.Nodes {
		if err := c.AddNodes(group, offerings); err != nil {
			return badinput.In(fmt.Sprintf("%s: nodes[%d]", c.scenario.Source, i), err)
		}
	}
	c.runDueWork()
	// DaemonSet pods are bound first, then the pods with startOn, and last those that the scheduler places.
	for _, daemons := range []bool{true, false} {
		for i := range c.scenario.Workloads {
			if spec := &c.scenario.Workloads[i]; (spec.Kind == scenario.DaemonSet) == daemons {
				c.addWorkload(spec)
			}
		}
		for _, node := range c.API.Nodes.List() {
			c.runDaemonsOn(node.Name)
		}
	}
	for i := range c.scenario.Workloads {
		c.workloads[c.scenario.Workloads[i].ID()].sync()
	}
	c.runDueWork()
	for _, g := range c.groups {
		g.alarm.Within(groupReaction)
	}
	return nil
}

func (c *Cluster) runDueWork() {
	for more := true; more; {
		more = c.agenda.Advance(c.agenda.Now())
	}
}

// defaultType is a node's if its pool's catalogue has it and the scenario names none.
const defaultType = "general-4"

// Shapes lists the offerings that a group's nodes are dealt in turn, one for each zone.
func Shapes(s *scenario.Scenario, group scenario.NodeGroup, offerings Offerings) ([]providers.Offering, error) {
	pool, _ := s.Pool(group.Pool)
	all := offerings(pool.Name)
	var types []string
	for _, offering := range all {
		types = append(types, offering.InstanceType)
	}
	wanted := cmp.Or(group.Type, defaultType)
	if group.Type == "" && !slices.Contains(types, wanted) {
		wanted = types[0]
	}
	shapes := slices.DeleteFunc(slices.Clone(all), func(o providers.Offering) bool { return o.InstanceType != wanted || o.ByRequest })
	if len(shapes) == 0 {
		return nil, fmt.Errorf("type: there is no instance type %.80q: %s", wanted, textfile.Suggest(wanted, slices.Compact(types)))
	}
	if len(group.Zones) == 0 {
		return shapes, nil
	}
	var zoned []providers.Offering
	var zones []string
	for _, shape := range shapes {
		zones = append(zones, shape.Zone)
	}
	for _, zone := range group.Zones {
		at := slices.Index(zones, zone)
		if at < 0 {
			return nil, fmt.Errorf("zones: %s is not offered in zone %.80q: %s", wanted, zone, textfile.Suggest(zone, zones))
		}
		zoned = append(zoned, shapes[at])
	}
	return zoned, nil
}

// AddNodes starts machines that Tenure did not launch.
func (c *Cluster) AddNodes(group scenario.NodeGroup, offerings Offerings) error {
	shapes, err := Shapes(c.scenario, group, offerings)
	if err != nil {
		return err
	}
	var membership map[string]string
	taints := group.Taints
	if pool, found := c.scenario.Pool(group.Pool); found {
		membership = pool.MemberLabels()
		if pool.Launch != nil {
			membership, taints = scenario.Merged(pool.Launch.Labels, membership), slices.Concat(pool.Launch.Taints, taints)
		}
	}
	if pool, _ := c.scenario.Pool(group.Pool); pool.Provider == scenario.Autoscaling && len(group.Names()) == 0 {
		for _, shape := range shapes {
			c.groupNamed(pool.Name).addPattern(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: group.Name, Labels: scenario.Merged(shape.Labels, membership, group.Labels)},
				Spec:       corev1.NodeSpec{Taints: taints}, Status: corev1.NodeStatus{Allocatable: shape.Allocatable},
			})
		}
	}
	for i, name := range group.Names() {
		shape, age := shapes[i%len(shapes)], time.Duration(group.Age)-time.Duration(i)*time.Duration(group.Stagger)
		err := c.addMachine(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, CreationTimestamp: metav1.NewTime(c.agenda.Now().Add(-age).Truncate(time.Second)), Annotations: group.Annotations,
				Labels: scenario.Merged(shape.Labels, membership, group.Labels, map[string]string{corev1.LabelHostname: name}),
			},
			Spec:   corev1.NodeSpec{Taints: taints},
			Status: corev1.NodeStatus{Capacity: shape.Allocatable, Allocatable: shape.Allocatable},
		}, shape.Devices)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) addWorkload(spec *scenario.Workload) {
	kind := spec.KindOrDefault()
	w := c.newWorkload(kind, spec.Name, ownedBy(c.scenario.Template(spec), kind, spec.Name), behaviour{
		startup: scenario.Or(spec.Startup, defaultStartup), shutdown: scenario.Or(spec.Shutdown, defaultShutdown),
		runFor: time.Duration(spec.RunFor), neverReady: spec.NeverReady, disk: spec.Volume, storageRole: spec.StorageDriver,
		refusesTolerations: spec.RefusesTolerations, refusedOn: spec.RefusedOn, namespaceGone: spec.NamespaceGone,
	})
	if c.workloads[spec.ID()] = w; spec.Claim != nil {
		c.addResourceClaim(spec, w.template.Namespace)
	}
	switch {
	case spec.Operator != "":
		if w.operate(spec.Operator); kind == scenario.Deployment {
			w.template = ownedByCustomResource(w.template, spec.Name)
		}
	case kind == scenario.Deployment:
		w.template = ofRevision(w.template, spec.Name, 1)
		w.deploy(deploymentOf(spec, w.template), spec.OnRestart)
	}
	if spec.RunsTenure {
		c.tenure = w
	}
	for _, pattern := range spec.StartOn {
		if c.API.Nodes.Named(pattern) != nil {
			w.startOn = append(w.startOn, pattern)
			continue
		}
		for _, node := range c.state.Nodes() {
			if scenario.Matches(pattern, node.Name) {
				w.startOn = append(w.startOn, node.Name)
			}
		}
	}
	switch {
	case kind == scenario.DaemonSet:
		c.API.DaemonSets.Put(&appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.template.Namespace, Name: w.name},
			Spec: appsv1.DaemonSetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: w.template.Labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.template.Labels}, Spec: w.template.Spec},
			},
		})
	case kind == scenario.CronJob:
		schedule, _ := cron.ParseStandard(spec.Schedule) // The scenario is valid.
		w.recur(schedule, spec.Size())
	case len(spec.Rows) > 0:
		if kind != scenario.Job && spec.Rows[0].At > 0 {
			w.scale(spec.Size(), 0)
		}
		w.replay(c.agenda.Now(), spec.Rows)
	default:
		w.scale(spec.Size(), 0)
	}
}

func (w *workload) recur(schedule cron.Schedule, replicas int) {
	if next := schedule.Next(w.agenda.Now()); !next.IsZero() {
		w.agenda.At(next.UTC(), func() {
			w.scale(replicas, 0)
			w.recur(schedule, replicas)
		})
	}
}

func (w *workload) replay(start time.Time, rows []scenario.Row) {
	for len(rows) > 0 && !start.Add(rows[0].At).After(w.agenda.Now()) {
		w.scale(rows[0].Replicas, rows[0].RunFor)
		rows = rows[1:]
	}
	if len(rows) > 0 {
		w.agenda.At(start.Add(rows[0].At), func() { w.replay(start, rows) })
	}
}
