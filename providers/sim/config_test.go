package sim_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers/sim"
)

func withType(fields string) json.RawMessage {
	return json.RawMessage(`{"instanceTypes": [{"name": "small", "allocatable": {"cpu": 2, "memory": "8Gi", "pods": "30"}, ` + fields + `}]}`)
}

func TestOfferingsOfAConfig(t *testing.T) {
	offerings, err := sim.Offerings(withType(`"price": 0.1, "spotPrice": 0.03, "zones": ["x"], "labels": {"kubernetes.io/arch": "arm64"}`))
	require.NoError(t, err)
	require.Len(t, offerings, 2)
	assert.Equal(t, []float64{0.1, 0.03}, []float64{offerings[0].Price, offerings[1].Price})
	assert.Equal(t, []bool{false, true}, []bool{offerings[0].ByRequest, offerings[1].ByRequest})
	assert.Subset(t, offerings[0].Labels, map[string]string{corev1.LabelArchStable: "arm64", corev1.LabelTopologyZone: "x"})
}

func TestBadConfigNamesItsField(t *testing.T) {
	for want, config := range map[string]json.RawMessage{
		"instanceTypes":                 json.RawMessage(`{"instanceType": []}`),
		"bootDelay":                     json.RawMessage(`{"bootDelay": 30}`),
		"[0].allocatable.pods":          json.RawMessage(`{"instanceTypes": [{"name": "small", "price": 1}]}`),
		"[0].price: is missing":         withType(`"zones": ["a"]`),
		"[0].price: -1":                 withType(`"price": -1`),
		`twice for zone "a"`:            withType(`"price": 1, "zones": ["a", "a"]`),
		`[0].zones: "a/b"`:              withType(`"price": 1, "zones": ["a/b"]`),
		"comes from zones":              withType(`"price": 1, "labels": {"topology.kubernetes.io/zone": "a"}`),
		`"team": "a b" is not a label:`: withType(`"price": 1, "labels": {"team": "a b"}`),
	} {
		_, err := sim.Offerings(config)
		assert.ErrorContains(t, err, want)
		assert.True(t, badinput.Is(err), want)
	}
}
