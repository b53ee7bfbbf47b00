package autoscaling

import (
	"regexp"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// config is a pool's providerConfig.
type config struct {
	// LifecycleHooks names the termination hooks that Tenure completes once it has drained a member.
	LifecycleHooks []string `json:"lifecycleHooks"`
}

// hookName is what Auto Scaling allows.
var hookName = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,255}$`)

func configOf(pool providers.Pool) (config, error) {
	var c config
	if err := textfile.DecodeStrictAt("spec.providerConfig", pool.Config, &c); err != nil {
		return config{}, badinput.Errorf("%w (provider autoscaling has only the setting lifecycleHooks, and finds each node's group by itself)", err)
	}
	for i, name := range c.LifecycleHooks {
		if !hookName.MatchString(name) {
			return config{}, badinput.Errorf("spec.providerConfig.lifecycleHooks[%d]: %q is no hook's name: give 1 to 255 letters, digits, dashes, underscores and slashes", i, name)
		}
	}
	return c, nil
}

// Validate implements providers.Provider.
func (*provider) Validate(pool providers.Pool) error {
	_, err := configOf(pool)
	return err
}
