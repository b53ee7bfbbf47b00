package plugincmd

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/loader"
)

func newLockCommand(host Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock [--upgrade [NAME...]] [--accept NAME]",
		Short: "Pin each plugin's version and digest in tenure.lock",
		Long: `Write tenure.lock beside tenure.yaml. What has no pin gets one: from a registry,
the highest version within its range. A pin changes only with --upgrade. If the new
one asks for more than the old, has another signer, is a lower version or loses a
platform, the difference is shown and nothing is written until --accept names it.
Required signatures are checked.`,
		Example: `  tenure plugin lock
  tenure plugin lock --upgrade acme-gpu
  tenure plugin lock --upgrade acme-gpu --accept acme-gpu`,
	}
	upgrade := cmd.Flags().Bool("upgrade", false, "pin the named plugins and providers anew, or all if none is named")
	accept := cmd.Flags().StringSlice("accept", nil, "consent to the differences that lock shows for the entry of this `name` (repeatable)")
	show := host.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if len(names) > 0 && !*upgrade {
			return badinput.Errorf("names are for --upgrade: without it, no pin changes")
		}
		options := loader.LockOptions{Options: host.options(), Upgrade: names, UpgradeAll: *upgrade && len(names) == 0, Accept: *accept}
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
	case old.Digest != pin.Digest || !maps.Equal(old.Platforms, pin.Platforms):
		return "other code, same version"
	case pin.Signer != "" && old.Signer != pin.Signer:
		return "signer recorded"
	}
	return "unchanged"
}

func newVerifyCommand(host Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that everything matches tenure.lock, and that no tag has moved",
		Long: `Check that each plugin and provider of tenure.yaml matches its pin, that each
plugin loads, and that each pinned version's tag still stands for the same code.
Each required signature is checked again. A registry that is down is only a
warning if its code is in the cache and needs no signature.`,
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
		Short: "Fill a cache with what is pinned, so that Tenure starts without a registry",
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
		Long: `Publish a .wasm file, a .rego file or a folder, under the version in its manifest.
Give one only if that states none. It signs in with Docker's credentials.`,
		Example: "  tenure plugin push plugin.wasm oci://registry.example.com/acme/gpu-repair",
		Args:    cobra.ExactArgs(2),
	}
	force := cmd.Flags().Bool("force", false, forceUsage)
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

const forceUsage = "move a tag that is published already"

func newPushProviderCommand(host Host) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push-provider [OS/ARCH=]PROGRAM... oci://REGISTRY/REPOSITORY:VERSION",
		Short: "Publish a provider's programs in a registry, one for each platform",
		Long: `Publish one version of an external provider, with all of its platforms at once.
A program in Go says what it was built for. Put OS/ARCH= before any other.`,
		Example: "  tenure plugin push-provider linux/amd64=dist/metal linux/arm64=dist/metal-arm64 oci://registry.example.com/acme/metal:1.0.0",
		Args:    cobra.MinimumNArgs(2),
	}
	force := cmd.Flags().Bool("force", false, forceUsage)
	options, show := host.addOptions(cmd), host.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		last := len(args) - 1
		pin, err := loader.PushProvider(cmd.Context(), args[:last], args[last], loader.PushOptions{Options: options(), Force: *force})
		if err != nil {
			return err
		}
		rows := [][]string{{"SOURCE", "VERSION", "PLATFORM", "DIGEST"}}
		for _, platform := range slices.Sorted(maps.Keys(pin.Platforms)) {
			rows = append(rows, []string{pin.Source, pin.Version, platform, pin.Platforms[platform]})
		}
		return show(pin, rows, nil)
	}
	return cmd
}

func showPins(show Print, pins []loader.Pin, status func(loader.Pin) string) error {
	rows := [][]string{{"NAME", "VERSION", "STATUS", "DIGEST"}}
	signed := slices.ContainsFunc(pins, func(pin loader.Pin) bool { return pin.Signer != "" })
	if signed {
		rows[0] = append(rows[0], "SIGNER")
	}
	var warnings []string
	for _, pin := range pins {
		row := []string{pin.Name, cmp.Or(pin.Version, "-"), status(pin), cmp.Or(pin.Digest, pin.Manifest)}
		if signed {
			row = append(row, cmp.Or(pin.Signer, "-"))
		}
		rows = append(rows, row)
		if pin.Warning != "" {
			warnings = append(warnings, pin.Name+": "+pin.Warning)
		}
		for _, more := range pin.Accepted {
			warnings = append(warnings, pin.Name+": accepted: "+more)
		}
	}
	return show(append([]loader.Pin{}, pins...), rows, warnings)
}
