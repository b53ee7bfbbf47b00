package ec2

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// selectImages takes an image to suit every type of its architecture: nothing says which drivers it has.
// As with subnets, each selector must match, or a typing error would move every node to another image.
func selectImages(ctx context.Context, clients *awsapi.Clients, wanted ec2config.Image) (map[platform]image, error) {
	selectors := wanted.Selectors
	if wanted.ID != "" {
		selectors = []ec2config.ImageSelector{{Selector: ec2config.Selector{ID: wanted.ID}}}
	}
	var matches []types.Image
	for i, selector := range selectors {
		written, _ := json.Marshal(selector) // Plain data cannot fail.
		field := fmt.Sprintf("%s.image.selectors[%d] is %s", ec2config.Path, i, written)
		if wanted.ID != "" {
			field = fmt.Sprintf("%s.image.id is %q", ec2config.Path, wanted.ID)
		}
		found, err := matchImages(ctx, clients, field, selector)
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	return bestImages(matches, time.Now()), nil
}

// matchImages gives at least one image, or an error that starts with field.
func matchImages(ctx context.Context, clients *awsapi.Clients, field string, selector ec2config.ImageSelector) ([]types.Image, error) {
	// An image that is deprecated still boots, and a pool that pins it must go on launching.
	input := &ec2.DescribeImagesInput{IncludeDeprecated: aws.Bool(true)}
	remedy := "name an image that is"
	switch {
	case selector.ID != "":
		input.ImageIds = []string{selector.ID}
	case selector.SSMParameter != "":
		id, err := imageInParameter(ctx, clients, field, selector.SSMParameter)
		if err != nil {
			return nil, err
		}
		input.ImageIds = []string{id}
	default:
		input.Owners, input.Filters, input.MaxResults = selector.OwnersOrDefault(), tagFilters(selector.Tags), aws.Int32(1000)
		if selector.Name != "" {
			input.Filters = append(input.Filters, awsapi.Filter("name", selector.Name))
		}
		remedy = "correct it, or add the image's account to its owners, which are " + strings.Join(input.Owners, " and ")
	}
	found, err := awsapi.Pages(ctx, ec2.NewDescribeImagesPaginator(clients.EC2, input), func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	if err != nil && !strings.HasPrefix(awsapi.Code(err), "InvalidAMIID") {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(image types.Image) bool {
		return image.State != types.ImageStateAvailable || image.Architecture != archAMD64 && image.Architecture != archARM64
	})
	if len(found) == 0 {
		return nil, awsapi.Misconfigured("%s, but no such image for x86_64 or arm64 is available to this account in %s: %s", field, clients.Region, remedy)
	}
	return found, nil
}

// imageInParameter never shows the value, since the wrong parameter may hold a secret.
func imageInParameter(ctx context.Context, clients *awsapi.Clients, field, name string) (string, error) {
	reply, err := clients.SSM.GetParameters(ctx, &ssm.GetParametersInput{Names: []string{name}})
	switch err = awsapi.Explain(err); {
	case awsapi.Code(err) == "AccessDeniedException":
		return "", awsapi.Misconfigured("%s, which Tenure's IAM role may not read: allow ssm:GetParameters on it, as the stack does for its ImageParameters", field)
	case err != nil:
		return "", err
	case len(reply.Parameters) == 0:
		return "", awsapi.Misconfigured("%s, but SSM has no such parameter in %s: correct its name", field, clients.Region)
	}
	id := strings.TrimSpace(aws.ToString(reply.Parameters[0].Value))
	if !strings.HasPrefix(id, "ami-") {
		return "", awsapi.Misconfigured("%s, which holds no image's ID: name a parameter whose value is like ami-0123456789abcdef0", field)
	}
	return id, nil
}

// bestImages prefers those that are not deprecated, and then the newest. Ties are
// broken too, or the nodes would drift whenever EC2 listed the images in another order.
func bestImages(matches []types.Image, now time.Time) map[platform]image {
	standing := func(image types.Image) int {
		if from, err := time.Parse(time.RFC3339, aws.ToString(image.DeprecationTime)); err == nil && !from.After(now) {
			return 0
		}
		return 1
	}
	slices.SortFunc(matches, func(a, b types.Image) int {
		return cmp.Or(cmp.Compare(standing(b), standing(a)),
			cmp.Compare(aws.ToString(b.CreationDate), aws.ToString(a.CreationDate)),
			cmp.Compare(aws.ToString(b.Name), aws.ToString(a.Name)),
			cmp.Compare(aws.ToString(b.ImageId), aws.ToString(a.ImageId)))
	})
	images := map[platform]image{}
	for _, platform := range platforms {
		if i := slices.IndexFunc(matches, func(image types.Image) bool { return string(image.Architecture) == platform.arch }); i >= 0 {
			images[platform] = image{id: aws.ToString(matches[i].ImageId), rootDevice: cmp.Or(aws.ToString(matches[i].RootDeviceName), eksRootDevice)}
		}
	}
	return images
}
