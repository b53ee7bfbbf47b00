package plugincmd

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/loader"
)

func newLockCommand(host Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock [--upgrade [NAME...]]",
		Short: "Pin each plugin's version and digest in tenure.lock",
		Long: `Write tenure.lock beside tenure.yaml. What has no pin gets one: from a registry,
the highest version within its range. A pin changes only with --upgrade.`,
		Example: `  tenure plugin lock
  tenure plugin lock --upgrade acme-gpu`,
	}
	upgrade := cmd.Flags().Bool("upgrade", false, "pin the named plugins and providers anew, or all if none is named")
	show := host.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if len(names) > 0 && !*upgrade {
			return badinput.Errorf("names are for --upgrade: without it, no pin changes")
		}
		options := loader.LockOptions{Options: host.options(), Upgrade: names, UpgradeAll: *upgrade && len(names) == 0}
		pins, err := loader.Lock(cmd.Context(), host.configPath(), options)
		if err != nil {
			return err
		}
		return showPins(show, pins, change)
	}
	return cmd
}

func change(pin loader.Pin) string {
	switch old := pin.Previous; {
	case old == nil:
		return "new"
	case old.Version != pin.Version:
		return "was " + cmp.Or(old.Version, "without a version")
	case old.Digest != pin.Digest:
		return "other code, same version"
	}
	return "unchanged"
}

func newVerifyCommand(host Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that everything matches tenure.lock, and that no tag has moved",
		Long: `Check that each plugin and provider of tenure.yaml matches its pin, that each
plugin loads, and that each pinned version's tag still stands for the same code.
A registry that is down is only a warning if its plugin is in the cache.`,
		Example: "  tenure plugin verify --config deploy/tenure.yaml",
		Args:    cobra.NoArgs,
	}
	show := host.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		pins, err := loader.Verify(cmd.Context(), host.configPath(), host.options())
		if err != nil {
			return err
		}
		return showPins(show, pins, func(loader.Pin) string { return "matches" })
	}
	return cmd
}

func newPullCommand(host Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull",
		Short: "Fill a cache with the pinned plugins, so that Tenure starts without a registry",
		Example: `  tenure plugin pull --to image/plugin-cache
  tenure run --config tenure.yaml --plugin-cache image/plugin-cache`,
		Args: cobra.NoArgs,
	}
	to := cmd.Flags().String("to", "", "the `folder` to fill (default: the plugin cache)")
	show := host.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := host.options()
		options.CacheDir = cmp.Or(*to, options.CacheDir)
		pins, err := loader.Pull(cmd.Context(), host.configPath(), options)
		if err != nil {
			return err
		}
		return showPins(show, pins, func(loader.Pin) string { return "cached" })
	}
	return cmd
}

func newPushCommand(host Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push PATH oci://REGISTRY/REPOSITORY[:VERSION]",
		Short: "Publish a plugin in a registry",
		Long: `Publish a .wasm file, a .rego file or a folder, under the version in its manifest
unless another is given. It signs in with Docker's credentials.`,
		Example: "  tenure plugin push plugin.wasm oci://registry.example.com/acme/gpu-repair",
		Args:    cobra.ExactArgs(2),
	}
	force := cmd.Flags().Bool("force", false, "move a tag that is published already, or use one that the manifest does not state")
	options, show := host.addOptions(cmd), host.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pin, err := loader.Push(cmd.Context(), args[0], args[1], loader.PushOptions{Options: options(), Force: *force})
		if err != nil {
			return err
		}
		return show(pin, [][]string{{"SOURCE", "VERSION", "DIGEST"}, {pin.Source, pin.Version, pin.Digest}}, nil)
	}
	return cmd
}

func showPins(show Print, pins []loader.Pin, status func(loader.Pin) string) error {
	rows := [][]string{{"NAME", "VERSION", "STATUS", "DIGEST"}}
	var warnings []string
	for _, pin := range pins {
		rows = append(rows, []string{pin.Name, cmp.Or(pin.Version, "-"), status(pin), pin.Digest})
		if pin.Warning != "" {
			warnings = append(warnings, fmt.Sprintf("plugin %q: %s", pin.Name, pin.Warning))
		}
	}
	return show(append([]loader.Pin{}, pins...), rows, warnings)
}
