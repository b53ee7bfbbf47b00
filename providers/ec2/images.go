package ec2

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// platform is what an image must suit. Both parts are spelt as in the paths of AWS's SSM parameters.
type platform struct{ arch, variant string }

const (
	archAMD64 = "x86_64"
	archARM64 = "arm64"

	variantStandard = "standard"
	variantNvidia   = "nvidia"
	variantNeuron   = "neuron"

	// eksRootDevice is that of every AL2023 and Bottlerocket image that AWS publishes.
	eksRootDevice = "/dev/xvda"
)

var platforms = []platform{
	{archAMD64, variantStandard}, {archAMD64, variantNvidia}, {archAMD64, variantNeuron},
	{archARM64, variantStandard}, {archARM64, variantNvidia},
}

type image struct{ id, rootDevice string }

// imageFor returns false for a type that none of the pool's images would boot on.
func (s *resolvedConfig) imageFor(kind instanceType) (image, bool) {
	// AL2023 needs Graviton2 or later. EC2 would launch it all the same, and A1 is often the cheapest.
	if family, _ := s.config.Image.Release(); family != ec2config.Bottlerocket && strings.HasPrefix(kind.name, "a1.") {
		return image{}, false
	}
	found, ok := s.images[kind.platform]
	return found, ok
}

func findImages(ctx context.Context, clients *awsapi.Clients, wanted ec2config.Image, kubernetesVersion string) (map[platform]image, error) {
	if wanted.Alias == "" {
		return selectImages(ctx, clients, wanted)
	}
	served := map[string][]platform{}
	for _, platform := range platforms {
		name := parameterName(wanted, kubernetesVersion, platform)
		served[name] = append(served[name], platform)
	}
	reply, err := clients.SSM.GetParameters(ctx, &ssm.GetParametersInput{Names: slices.Sorted(maps.Keys(served))})
	if err != nil {
		return nil, awsapi.Explain(err)
	}
	images := map[platform]image{}
	for _, parameter := range reply.Parameters {
		for _, platform := range served[aws.ToString(parameter.Name)] {
			images[platform] = image{id: aws.ToString(parameter.Value), rootDevice: eksRootDevice}
		}
	}
	if len(images) == 0 {
		return nil, awsapi.Misconfigured("%s.image.alias is %q, but AWS has no such image for Kubernetes %s in %s (SSM lacks %s): name a release that it has",
			ec2config.Path, wanted.Alias, kubernetesVersion, clients.Region, parameterName(wanted, kubernetesVersion, platforms[0]))
	}
	return images, nil
}

func parameterName(wanted ec2config.Image, kubernetesVersion string, platform platform) string {
	family, release := wanted.Release()
	if family == ec2config.Bottlerocket {
		flavor := "" // The standard image has the Neuron driver.
		if platform.variant == variantNvidia {
			flavor = "-nvidia"
		}
		return fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s%s/%s/%s/image_id", kubernetesVersion, flavor, platform.arch, strings.TrimPrefix(release, "v"))
	}
	name := "recommended"
	if release != ec2config.Latest {
		name = strings.Join([]string{"amazon-eks-node-al2023", platform.arch, platform.variant, kubernetesVersion, release}, "-")
	}
	return fmt.Sprintf("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/%s/image_id", kubernetesVersion, platform.arch, platform.variant, name)
}
