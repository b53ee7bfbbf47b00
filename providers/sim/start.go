package sim

import "github.com/tenure-project/tenure/providers"

// Start boots a machine that is Stopped. As on EC2, that counts as its launch from then on.
func (c *Cloud) Start(id string) error {
	return c.alter(id, func(m *machine) {
		if now := c.options.Now(); m.State == providers.Stopped {
			m.State, m.LaunchedAt, m.doneAt = providers.Pending, now, now.Add(c.options.BootDelay)
		}
	})
}
