package karpenter

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

// apiError gives the API server's refusals their kind. Nil stays nil.
func apiError(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsTooManyRequests(err):
		return fmt.Errorf("%w: %s: %w", providers.ErrThrottled, doing, err)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return fmt.Errorf("%w: %s: %w", providers.ErrMisconfigured, doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

var errNotInstalled = errors.New("this cluster does not serve " + api.APIVersion + ": install Karpenter 1.0 or later, or give the pool another provider")

func listError(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", providers.ErrMisconfigured, errNotInstalled)
	}
	return apiError("listing NodeClaims", err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
