package guest

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-project/tenure/sdk"
)

type testSettings struct {
	After Duration `json:"after"`
	Count int      `json:"count"`
}

func TestReplies(t *testing.T) {
	Register(Plugin[testSettings]{
		Version: "1.0.0",
		Expiration: func(in *sdk.Input, s testSettings) ([]sdk.ExpirationVerdict, error) {
			switch in.Node.Name {
			case "none":
				return nil, nil
			case "error":
				return []sdk.ExpirationVerdict{{}}, errors.New("no luck")
			case "panic":
				panic("boom")
			}
			return []sdk.ExpirationVerdict{{Mode: sdk.Graceful, At: s.After.After(in.Node.CreatedAt)}}, nil
		},
	})
	assert.JSONEq(t, `{"abi": 1, "version": "1.0.0", "hooks": ["expiration", "validate"]}`, string(manifestJSON()))
	for input, want := range map[string]string{
		`{"node": {"createdAt": 5, "later": 1}, "settings": {"after": "1d1s"}}`: `{"result": [{"mode": "Graceful", "at": 86406}]}`,
		`{"node": {"name": "none"}, "settings": {}}`:                            `{"result": []}`,
		`{"node": {"name": "error"}, "settings": {}}`:                           `{"error": "no luck"}`,
		`{"node": {"name": "panic"}, "settings": {}}`:                           `{"error": "panic: boom"}`,
	} {
		assert.JSONEq(t, want, string(reply(sdk.HookExpiration, []byte(input))), input)
	}
	for settings, want := range map[string]string{
		`{}`:               `{"result":[]}`,
		`{"afetr": 1}`:     `unknown field \"afetr\"`,
		`{"after": "-1s"}`: `after: \"-1s\" is not a duration of 0 or more`,
		`{"count": "3"}`:   `count: got a JSON string, but it must be of type int`,
	} {
		assert.Contains(t, string(reply(sdk.HookValidate, []byte(`{"hook": "expiration", "settings": `+settings+`}`))), want)
	}
}
