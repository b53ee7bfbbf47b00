package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/deploy"
)

// ErrOldCRDs means that the API server would drop or refuse some of what this binary stores.
var ErrOldCRDs = errors.New("the cluster's CRDs are older than this binary")

// CheckServedCRDs compares the CRDs of pools and Tenures with this binary's. It reads the API server's
// OpenAPI document, which needs no right. Any error but ErrOldCRDs means that it could not tell.
func CheckServedCRDs(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	text, err := server.RESTClient().Get().AbsPath("/openapi/v3/apis", v1alpha1.GroupVersion.String()).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return err
	}
	var served struct {
		Components struct {
			Schemas map[string]*apiextensionsv1.JSONSchemaProps `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(text, &served); err != nil {
		return err
	}
	var lacks []string
	for _, file := range []string{"crds/tenure.sh_tenurepools.yaml", "crds/tenure.sh_tenures.yaml"} {
		var ours apiextensionsv1.CustomResourceDefinition
		text, err := deploy.CRDs.ReadFile(file)
		if err := errors.Join(err, yaml.Unmarshal(text, &ours)); err != nil {
			return err
		}
		kind, version := ours.Spec.Names.Kind, ours.Spec.Versions[0]
		lacks = append(lacks, lackingFields(kind, served.Components.Schemas["sh.tenure."+version.Name+"."+kind], version.Schema.OpenAPIV3Schema)...)
	}
	if len(lacks) > 0 {
		return fmt.Errorf("%w, and lack %s: %s", ErrOldCRDs, some(lacks), applyCRDs)
	}
	return nil
}
