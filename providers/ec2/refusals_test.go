package ec2

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/providers"
)

func TestFamiliesThatShareAQuota(t *testing.T) {
	for instanceType, want := range map[string]string{
		"m7i-flex.large": "standard", "im4gn.large": "standard", "t3.micro": "standard", "d3en.xlarge": "standard",
		"g6f.large": "g", "gr6.4xlarge": "g", "vt1.3xlarge": "g", "p5.48xlarge": "p", "x2gd.large": "x", "u-6tb1.112xlarge": "u",
		"inf2.xlarge": "inf", "trn1.2xlarge": "trn", "dl1.24xlarge": "dl", "hpc7g.4xlarge": "hpc",
	} {
		assert.Equal(t, want, quotaOf(instanceType, providers.OnDemand), instanceType)
	}
	assert.NotEqual(t, quotaOf("p4d.24xlarge", providers.Spot), quotaOf("p5.48xlarge", providers.Spot))
}

func TestAcceleratedAndMetalTypesAreSpecialized(t *testing.T) {
	for instanceType, want := range map[string]bool{
		"m7g.large": false, "x2gd.large": false, "i4i.large": false, "g4ad.xlarge": true, "inf1.xlarge": true, "f2.6xlarge": true, "c7i.metal-24xl": true,
	} {
		assert.Equal(t, want, isSpecialized(instanceType), instanceType)
	}
}
