package cli

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// watchUpgrades returns plugins that answer as next do. notRun names those whose
// code differs from their namesake's in old, and that have not been asked about a node.
func watchUpgrades(old, next []plugins.Plugin) (watched []plugins.Plugin, notRun func() []string) {
	var upgrades []*upgrade
	for _, plugin := range next {
		info := plugin.Info()
		if slices.ContainsFunc(old, func(p plugins.Plugin) bool { return p.Info().Name == info.Name && p.Info().Digest != info.Digest }) {
			u := &upgrade{Plugin: plugin}
			upgrades, plugin = append(upgrades, u), u
		}
		watched = append(watched, plugin)
	}
	return watched, func() (names []string) {
		for _, u := range upgrades {
			if !u.ran.Load() {
				names = append(names, u.Info().Name)
			}
		}
		return names
	}
}

type upgrade struct {
	plugins.Plugin
	ran atomic.Bool
}

func (u *upgrade) Repair(ctx context.Context, in *sdk.Input) ([]sdk.RepairVerdict, error) {
	u.ran.Store(true)
	return u.Plugin.Repair(ctx, in)
}

func (u *upgrade) Expiration(ctx context.Context, in *sdk.Input) ([]sdk.ExpirationVerdict, error) {
	u.ran.Store(true)
	return u.Plugin.Expiration(ctx, in)
}

func (u *upgrade) Candidate(ctx context.Context, in *sdk.Input) ([]sdk.CandidateVerdict, error) {
	u.ran.Store(true)
	return u.Plugin.Candidate(ctx, in)
}
