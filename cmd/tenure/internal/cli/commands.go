package cli

import "github.com/spf13/cobra"

// commands lists every command of tenure.
func commands() []func(*globals) *cobra.Command {
	return []func(*globals) *cobra.Command{
		newCatalogCommand,
		newImportCommand,
		newInitCommand,
		newPluginCommand,
		newSandboxCommand,
		newRunCommand,
		newPlanCommand,
		newExplainCommand,
		newSimulateCommand,
		newRetireCommand,
		newPauseCommand,
		newResumeCommand,
		newReleaseCommand,
		newVersionCommand,
	}
}
