package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// watch keeps the history up to date until ctx ends.
func (t *trial) watch(ctx context.Context) error {
	config := rest.CopyConfig(t.box.Admin.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	var err error
	if t.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	follow(ctx, t, "pods", &corev1.Pod{}, func(pod *corev1.Pod, gone bool, now time.Time) {
		t.history.notePod(pod, gone, now)
		if recreate := t.recreate; gone && recreate != nil {
			go func() {
				err := recreate(pod.Labels[labelApp])
				t.mu.Lock()
				defer t.mu.Unlock()
				t.history.err = cmp.Or(t.history.err, err)
			}()
		}
	})
	follow(ctx, t, "nodes", &corev1.Node{}, func(node *corev1.Node, gone bool, now time.Time) {
		if gone {
			t.box.Kubelets.Remove(node.Name)
		} else if _, simulated := t.box.Cloud.Machine(node.Spec.ProviderID); !simulated && t.history.nodes[node.Name] == nil {
			// A controller that makes its own Nodes gets the same kubelets as one that uses the sandbox's cloud.
			t.box.Kubelets.Set(kubelet.Machine{Node: node, Up: true, BootID: "first"})
		}
		t.history.noteNode(node, gone, now)
	})
	return nil
}

func follow[T runtime.Object](ctx context.Context, t *trial, resource string, example T, note func(object T, gone bool, now time.Time)) {
	handle := func(item any, gone bool) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		now := time.Now()
		t.mu.Lock()
		defer t.mu.Unlock()
		note(item.(T), gone, now)
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(t.client.CoreV1().RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { handle(item, false) },
			UpdateFunc: func(_, item any) { handle(item, false) },
			DeleteFunc: func(item any) { handle(item, true) },
		},
	})
	go informer.RunWithContext(ctx)
}

// auditLog follows the controller's requests as the API server logs them.
type auditLog struct {
	reader *bufio.Reader
	// partial is the line that the server is still writing.
	partial []byte
	heard   bool
	writes  []harness.Request
}

func (a *auditLog) catchUp() error {
	for {
		line, err := a.reader.ReadBytes('\n')
		if a.partial = append(a.partial, line...); errors.Is(err, io.EOF) {
			return nil
		}
		var request harness.Request
		if err := errors.Join(err, json.Unmarshal(a.partial, &request)); err != nil {
			return err
		}
		a.partial, a.heard = a.partial[:0], true
		if request.Writes() {
			a.writes = append(a.writes, request)
		}
	}
}

func (a *auditLog) writesSince(start time.Time) []harness.Request {
	var writes []harness.Request
	for _, write := range a.writes {
		if write.At.After(start) {
			writes = append(writes, write)
		}
	}
	return writes
}

// lastWrite is start if there has been none since.
func (a *auditLog) lastWrite(start time.Time) time.Time {
	if n := len(a.writes); n > 0 && a.writes[n-1].At.After(start) {
		return a.writes[n-1].At
	}
	return start
}
