package cli

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/manifest"
)

// completionTimeout is as long as a person will wait after pressing Tab.
const completionTimeout = 3 * time.Second

// addCompletions has the shell complete arguments and flags by what their usage calls them.
func addCompletions(cmd *cobra.Command, g *globals) {
	nodes := g.completeNames("Node", corev1.SchemeGroupVersion.WithResource("nodes"))
	pools := g.completeNames("TenurePool", v1alpha1.GroupVersion.WithResource("tenurepools"))
	switch _, arguments, _ := strings.Cut(cmd.Use, " "); {
	case arguments == "" && !cmd.HasSubCommands():
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	case arguments == "NODE", arguments == "NODE GATE":
		cmd.ValidArgsFunction = firstOnly(nodes)
	case strings.Contains(arguments, "NODE..."):
		cmd.ValidArgsFunction = nodes
	case arguments == "[POOL]":
		cmd.ValidArgsFunction = firstOnly(pools)
	case strings.Contains(arguments, "POOL..."):
		cmd.ValidArgsFunction = pools
	case strings.Contains(arguments, "SCENARIO"):
		cmd.ValidArgsFunction = firstOnly(completeScenario)
	}

	byName := map[string]cobra.CompletionFunc{"node": nodes, "pool": pools, "context": g.completeContexts}
	byValue := map[string]cobra.CompletionFunc{
		"folder": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"time":   cobra.NoFileCompletions, "duration": cobra.NoFileCompletions, "int": cobra.NoFileCompletions, "uint": cobra.NoFileCompletions,
	}
	add := func(flag *pflag.Flag) {
		value, _ := pflag.UnquoteUsage(flag)
		for _, complete := range []cobra.CompletionFunc{byName[flag.Name], byValue[value]} {
			if complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // A flag that has one keeps it.
			}
		}
	}
	cmd.Flags().VisitAll(add)
	cmd.PersistentFlags().VisitAll(add)
	for _, sub := range cmd.Commands() {
		addCompletions(sub, g)
	}
}

func firstOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

func completeScenario(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	// A shell that is offered a word offers no files, so the demo waits for its first letters.
	if len(typed) > 1 && strings.HasPrefix("demo", typed) {
		return []string{"demo"}, cobra.ShellCompDirectiveDefault
	}
	return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
}

func (g *globals) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := g.clientConfig().RawConfig() // Without one there is nothing to offer.
	return offer(slices.Collect(maps.Keys(config.Contexts)), nil, typed)
}

// completeNames offers the objects of one kind, from the files of -f or else from the cluster.
func (g *globals) completeNames(kind string, resource schema.GroupVersionResource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		if files, _ := cmd.Flags().GetStringArray("filename"); len(files) > 0 {
			return offer(namesInFiles(ctx, files, kind), args, typed)
		}
		names, err := g.namesInCluster(ctx, resource)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return offer(names, args, typed)
	}
}

// namesInFiles returns what it has found by the time of a fault, or of the deadline: a dump has its nodes first.
func namesInFiles(ctx context.Context, files []string, kind string) (names []string) {
	files = slices.DeleteFunc(files, func(file string) bool { return file == "-" })
	_ = manifest.Walk(files, nil, func(object manifest.Object) error {
		if object.Kind == kind {
			names = append(names, object.Name)
		}
		return ctx.Err()
	})
	return names
}

func (g *globals) namesInCluster(ctx context.Context, resource schema.GroupVersionResource) (names []string, err error) {
	config, err := g.restConfig()
	if err != nil {
		return nil, err
	}
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	list, err := api.Resource(resource).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}

// offer leaves out the names that were given already, and any that a shell
// could take for more than a word: a file may hold anything.
func offer(names, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || slices.Contains(given, name) || !plainWord.MatchString(name)
	})
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

var plainWord = regexp.MustCompile(`^\w[\w.:/@-]*$`)
