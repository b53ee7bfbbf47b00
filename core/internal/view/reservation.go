package view

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// Reservation is a value of the taint v1alpha1.TaintReserved.
type Reservation string

const (
	// NewlyRegistered is what every reserved node registers with, since nodes share their launch templates.
	NewlyRegistered Reservation = "new"
	// AnyReservation is for a toleration only, which then matches every value.
	AnyReservation Reservation = "*"
)

// ReservationOf is the value that is one launch's own: the random end of its Tenure's name. The whole name may be too long.
func ReservationOf(tenure string) Reservation {
	return Reservation(tenure[strings.LastIndex(tenure, "-")+1:])
}

// Taint is the taint with this value.
func (r Reservation) Taint() corev1.Taint {
	return corev1.Taint{Key: v1alpha1.TaintReserved, Value: string(r), Effect: corev1.TaintEffectNoSchedule}
}

// Toleration tolerates that taint, and no other.
func (r Reservation) Toleration() corev1.Toleration {
	if r == AnyReservation {
		return corev1.Toleration{Key: v1alpha1.TaintReserved, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	}
	return corev1.Toleration{Key: v1alpha1.TaintReserved, Operator: corev1.TolerationOpEqual, Value: string(r), Effect: corev1.TaintEffectNoSchedule}
}

func forOneReservation(t corev1.Toleration) bool {
	return t.Key == v1alpha1.TaintReserved && t.Value != "" && t == Reservation(t.Value).Toleration()
}

// ownTolerations leaves out those for one reservation. They would give each node's pods a shape of their own, and no successor has them.
func ownTolerations(all []corev1.Toleration) []corev1.Toleration {
	if !slices.ContainsFunc(all, forOneReservation) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), forOneReservation)
}

func reservationsOf(pod *corev1.Pod) (reservations []Reservation) {
	if pod.Spec.NodeName != "" {
		return nil
	}
	for _, t := range pod.Spec.Tolerations {
		if forOneReservation(t) {
			reservations = append(reservations, Reservation(t.Value))
		}
	}
	return reservations
}

// TolerationsWith lists all the tolerations of an unbound pod, and then those for more reservations.
func (p *Pod) TolerationsWith(more ...Reservation) []corev1.Toleration {
	all := slices.Clone(p.Shape.Spec.Tolerations)
	for _, r := range slices.Concat(p.Reservations, more) {
		if t := r.Toleration(); !slices.Contains(all, t) {
			all = append(all, t)
		}
	}
	return all
}

// DenySteering records why the controller may not give pods a toleration, or with "" that it may.
func (c *Cluster) DenySteering(why string) {
	if c.steeringDenied != why {
		c.steeringDenied = why
		c.changed(func(changes *Changes) { changes.Other = true })
	}
}

// SteeringDenied says why no pod can be given a toleration, if that is so.
func (c *Cluster) SteeringDenied() string { return c.steeringDenied }
