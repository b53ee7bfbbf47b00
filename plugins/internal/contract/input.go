package contract

import (
	"bytes"
	"encoding/json"

	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// Shape returns the parts of in that a plugin should get, with nothing that JSON would
// write as null. It shares in's maps and lists, and changes none.
func Shape(in *sdk.Input, hook sdk.Hook, info plugins.Info) *sdk.Input {
	out := &sdk.Input{Node: in.Node, Pool: in.Pool, Settings: orEmptyObject(in.Settings)}
	fillMaps(&out.Node.Labels, &out.Node.Annotations, &out.Pool.Labels, &out.Pool.Annotations)
	fillList(&out.Node.Taints)
	fillList(&out.Node.Conditions)
	fillList(&out.Node.Reboots)
	if hook == sdk.HookCandidate {
		out.Usage = &sdk.Usage{}
		if in.Usage != nil {
			*out.Usage = *in.Usage
		}
		fillMaps(&out.Usage.Requested, &out.Usage.Allocatable)
	}
	if info.NeedsPods {
		out.Pods = append([]sdk.Pod{}, in.Pods...)
		for i := range out.Pods {
			fillMaps(&out.Pods[i].Labels, &out.Pods[i].Annotations)
		}
	}
	if info.NeedsClock {
		out.Now = in.Now - in.Now%60
	}
	return out
}

func fillMaps[V any](maps ...*map[string]V) {
	for _, m := range maps {
		if *m == nil {
			*m = map[string]V{}
		}
	}
}

func fillList[V any](list *[]V) {
	if *list == nil {
		*list = []V{}
	}
}

func orEmptyObject(settings json.RawMessage) json.RawMessage {
	settings = bytes.TrimSpace(settings)
	if len(settings) == 0 || string(settings) == "null" {
		return json.RawMessage("{}")
	}
	return settings
}
