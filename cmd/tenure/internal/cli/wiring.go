package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/cmd/tenure/internal/plugincmd"
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/fence"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/providers/ec2"
)

func addPluginFlags(cmd *cobra.Command) *loader.Options {
	var options loader.Options
	cmd.Flags().StringVar(&options.CacheDir, "plugin-cache", "", plugincmd.CacheUsage)
	return &options
}

// wiring builds the plugins and the providers that core works with.
type wiring struct {
	globals *globals
	plugins *loader.Options
	aws     *ec2.Options
	// fence is set by a command that may lose its right to make calls.
	fence fence.Check
}

func addWiringFlags(cmd *cobra.Command, g *globals) wiring {
	return wiring{globals: g, plugins: addPluginFlags(cmd), aws: addAWSFlags(cmd.Flags())}
}

// with builds the plugins and providers, and closes them when use returns. cluster is nil when the command works on files.
func (w wiring) with(ctx context.Context, cluster *rest.Config, log *slog.Logger, use func(*loader.Set, providerSet) error) (err error) {
	loaded, err := loader.Load(ctx, w.globals.config, *w.plugins)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, loaded.Close()) }()
	if w.fence != nil {
		cluster = w.fence.Config(cluster)
	}
	built, err := buildProviders(ctx, *w.aws, providerEnv{cluster: cluster, programs: loaded.Providers(), log: log, fence: w.fence})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, built.close()) }()
	return use(loaded, built)
}

// source is the cluster that a command looks at: files, or else the live one.
type source struct {
	globals *globals
	files   *[]string
	// given is --now.
	given *instant
}

func addSourceFlags(cmd *cobra.Command, g *globals) source {
	return source{globals: g, files: addFilesFlag(cmd), given: addNowFlag(cmd)}
}

// now is the time at which to see a live cluster.
func (s source) now() time.Time { return cmp.Or(s.given.Time, time.Now().UTC().Truncate(time.Second)) }

// cluster returns nil when files were given.
func (s source) cluster() (*rest.Config, error) {
	if len(*s.files) > 0 {
		return nil, nil
	}
	return s.globals.restConfig()
}

// read also reads what these plugins are granted.
func (s source) read(cmd *cobra.Command, readers ...plugins.Plugin) (*core.Snapshot, error) {
	cluster, err := s.cluster()
	switch {
	case err != nil:
		return nil, err
	case cluster == nil:
		return s.readFiles(cmd, readers)
	default:
		return core.ReadCluster(cmd.Context(), cluster, s.now(), readers...)
	}
}

func (s source) readFiles(cmd *cobra.Command, readers []plugins.Plugin) (*core.Snapshot, error) {
	bar := newProgressBar(cmd.ErrOrStderr())
	snapshot, err := interruptibly(cmd.Context(), func() (*core.Snapshot, error) {
		return core.ReadFiles(*s.files, cmd.InOrStdin(), s.given.Time, bar.follow("Reading"), readers...)
	})
	if bar.clear(); err != nil {
		return nil, err
	}
	if now, fromDump := snapshot.Time(); fromDump {
		newPage(cmd.ErrOrStderr()).linef("note: this is as of %s, the latest time in the dump: --now gives another", timestamp(now))
	}
	return snapshot, nil
}

// quietLog is the log of a command that a person is watching: warnings only.
func quietLog(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}
