package ec2config

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Family says which user data an image understands.
type Family string

// The image families.
const (
	AL2023       Family = "AL2023"
	Bottlerocket Family = "Bottlerocket"
)

// Latest is the version of an alias that follows AWS's releases.
const Latest = "latest"

// Image is an Alias, or else an ID or Selectors, with their Family.
type Image struct {
	// Alias is like al2023@latest, al2023@v20260115 or bottlerocket@v1.52.0.
	Alias string `json:"alias,omitempty"`
	ID    string `json:"id,omitempty"`
	// Selectors give each architecture the newest image that any of them matches.
	Selectors []ImageSelector `json:"selectors,omitempty"`
	Family    Family          `json:"family,omitempty"`
}

// ImageSelector picks by ID, by the ID that an SSM parameter holds, or by Name and Tags.
type ImageSelector struct {
	Selector
	SSMParameter string `json:"ssmParameter,omitempty"`
	// Owners are account IDs, self, amazon or aws-marketplace. They go with Name and Tags.
	Owners []string `json:"owners,omitempty"`
}

// OwnersOrDefault is never empty, because anyone can publish an image under any name.
func (s ImageSelector) OwnersOrDefault() []string {
	if len(s.Owners) == 0 {
		return []string{"self", "amazon"}
	}
	return s.Owners
}

// Release gives the image's family, and the version that its alias names.
func (i Image) Release() (family Family, version string) {
	name, version, _ := strings.Cut(i.Alias, "@")
	switch name {
	case "al2023":
		return AL2023, version
	case "bottlerocket":
		return Bottlerocket, version
	}
	return i.Family, ""
}

// IsBottlerocketBefore reports whether the alias pins a release of Bottlerocket that is older than the one given.
func (i Image) IsBottlerocketBefore(release string) bool {
	family, pinned := i.Release()
	parsed, err := version.ParseGeneric(pinned)
	return family == Bottlerocket && err == nil && parsed.LessThan(version.MustParseGeneric(release))
}

var (
	aliasPattern     = regexp.MustCompile(`^(al2023@(latest|v\d{8})|bottlerocket@(latest|v?\d+\.\d+\.\d+))$`)
	ownerPattern     = regexp.MustCompile(`^(\d{12}|self|amazon|aws-marketplace)$`)
	parameterPattern = regexp.MustCompile(`^[\w./:-]{1,1000}$`)
)

func (f *faults) image(image Image) {
	switch {
	case !exactlyOne(image.Alias != "", image.ID != "", len(image.Selectors) > 0):
		f.add("image", "must have either alias, such as al2023@latest, or family with one of id and selectors")
	case image.Alias == "":
		if image.ID != "" {
			f.id("image.id", image.ID, "ami")
		}
		f.imageSelectors(image.Selectors)
		if image.Family != AL2023 && image.Family != Bottlerocket {
			f.add("image.family", "is %q: use %s or %s", image.Family, AL2023, Bottlerocket)
		}
	case !aliasPattern.MatchString(image.Alias):
		f.add("image.alias", "is %q: use al2023@latest, al2023@vYYYYMMDD, bottlerocket@latest or bottlerocket@vX.Y.Z", image.Alias)
	case image.Family != "":
		f.add("image.family", "is %q, but an alias names its own family: leave it out", image.Family)
	}
}

func (f *faults) imageSelectors(selectors []ImageSelector) {
	if len(selectors) > maxSelectors {
		f.add("image.selectors", "has %d selectors: give at most %d", len(selectors), maxSelectors)
		return
	}
	for i, selector := range selectors {
		field := fmt.Sprintf("image.selectors[%d]", i)
		searches := selector.Name != "" || len(selector.Tags) > 0
		switch {
		case !exactlyOne(selector.ID != "", selector.SSMParameter != "", searches):
			f.add(field, "must have either id, ssmParameter, or one or both of name and tags")
		case !searches && len(selector.Owners) > 0:
			f.add(field+".owners", "narrows only a search by name or tags: leave it out")
		case selector.SSMParameter != "" && !parameterPattern.MatchString(selector.SSMParameter):
			f.add(field+".ssmParameter", "is %.80q: give a parameter's name or ARN, such as /tenure/images/web", selector.SSMParameter)
		default:
			f.selector(field, "ami", selector.Selector)
		}
		for _, owner := range selector.Owners {
			if !ownerPattern.MatchString(owner) {
				f.add(field+".owners", "has %.40q: give an account ID of 12 digits, self, amazon or aws-marketplace", owner)
			}
		}
	}
}
