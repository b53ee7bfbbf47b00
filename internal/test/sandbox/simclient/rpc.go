package simclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers"
)

// Method is one call to the sandbox's process: a POST of JSON, answered in JSON.
type Method[In, Out any] string

// None is the input or output of a Method that has none.
type None struct{}

const maxRequestSize = 64 << 20

// sentinels are the errors that keep their identity on the way.
var sentinels = []error{
	providers.ErrNoCapacity, providers.ErrThrottled, providers.ErrNotFound, providers.ErrMisconfigured, providers.ErrUnsupported,
}

type reply[Out any] struct {
	Result  Out      `json:"result"`
	Failure *failure `json:"failure,omitempty"`
}

type failure struct {
	Message  string `json:"message"`
	Sentinel string `json:"sentinel,omitempty"`
	BadInput bool   `json:"badInput,omitempty"`
}

func newFailure(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: err.Error(), BadInput: badinput.Is(err)}
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Sentinel = sentinel.Error()
		}
	}
	return f
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Is(target error) bool { return f.Sentinel != "" && f.Sentinel == target.Error() }

// Handle serves the method on mux.
func (m Method[In, Out]) Handle(mux *http.ServeMux, serve func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST /"+string(m), func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestSize)).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		out, err := serve(r.Context(), in)
		// Writing fails only when the caller has gone.
		_ = json.NewEncoder(w).Encode(reply[Out]{Result: out, Failure: newFailure(err)})
	})
}

// Call makes the call on the sandbox that client finds.
func (m Method[In, Out]) Call(ctx context.Context, client *Client, in In) (Out, error) {
	var answer reply[Out]
	address, err := client.address(ctx)
	if err != nil {
		return answer.Result, err
	}
	body, err := json.Marshal(in)
	if err != nil {
		return answer.Result, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address+"/"+string(m), bytes.NewReader(body))
	if err != nil {
		return answer.Result, err
	}
	response, err := client.http.Do(request)
	if err != nil {
		client.forgetAddress()
		return answer.Result, fmt.Errorf("the sandbox did not answer %s: %w", m, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer.Result, fmt.Errorf("the sandbox answered %s with %s: use the same release of tenure for both", m, response.Status)
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer.Result, fmt.Errorf("reading the sandbox's answer to %s: %w", m, err)
	}
	switch {
	case answer.Failure == nil:
		return answer.Result, nil
	case answer.Failure.BadInput:
		return answer.Result, badinput.Mark(answer.Failure)
	}
	return answer.Result, answer.Failure
}
