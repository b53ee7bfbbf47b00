package kube

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var historyKind = v1alpha1.GroupVersion.WithKind("TenureHistory")

// ReadHistory lists the pages of history, a few at a time, since each is large.
func (c *Client) ReadHistory(ctx context.Context) (pages []v1alpha1.TenureHistory, err error) {
	const atOnce = 50
	for next := ""; ; {
		var list v1alpha1.TenureHistoryList
		if err := c.api.List(ctx, &list, client.Limit(atOnce), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("listing tenurehistories: %w", err)
		}
		if pages, next = append(pages, list.Items...), list.Continue; next == "" {
			return pages, nil
		}
	}
}

// SaveHistory creates or replaces a page. Only the leader writes pages, so it needs no precondition, and can be repeated.
func (c *Client) SaveHistory(ctx context.Context, page v1alpha1.TenureHistory) error {
	page.SetGroupVersionKind(historyKind)
	whole, err := json.Marshal(page)
	if err != nil {
		return err
	}
	return c.api.Patch(ctx, historyNamed(page.Name), client.RawPatch(types.ApplyPatchType, whole), client.ForceOwnership)
}

// DeleteHistory deletes a page, unless it has gone.
func (c *Client) DeleteHistory(ctx context.Context, name string) error {
	return client.IgnoreNotFound(c.api.Delete(ctx, historyNamed(name)))
}

// historyNamed has only metadata, so that the API server does not send the page back.
func historyNamed(name string) *metav1.PartialObjectMetadata {
	page := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
	page.SetGroupVersionKind(historyKind)
	return page
}
