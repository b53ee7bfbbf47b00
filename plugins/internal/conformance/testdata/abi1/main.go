// The conformance policy, written directly against ABI 1. It stands for every
// plugin that has been shipped and cannot be rebuilt: it imports no SDK, and
// panics on a field that is missing, null or of another type. Never change it.
package main

import (
	"encoding/json"
	"strings"
	"unsafe"
)

type object = map[string]any

var input, output []byte

func main() {}

func send(data []byte) uint64 {
	output = data
	return uint64(uintptr(unsafe.Pointer(&output[0])))<<32 | uint64(len(output))
}

//go:wasmexport tenure_alloc
func alloc(size uint32) uint32 {
	input = make([]byte, size)
	return uint32(uintptr(unsafe.Pointer(&input[0])))
}

//go:wasmexport tenure_manifest
func manifest() uint64 {
	return send([]byte(`{"abi": 1, "version": "1.2.3", "hooks": ["repair", "expiration", "candidate", "validate"],
		"needs": ["clock", "pods"], "conditions": ["KernelReady", "Ready"]}`))
}

func serve(pointer, size uint32, hook func(in object, wait float64, say func(any))) uint64 {
	if uintptr(pointer) != uintptr(unsafe.Pointer(&input[0])) || int(size) != len(input) {
		panic("the input is not where tenure_alloc put it")
	}
	var in object
	if err := json.Unmarshal(input, &in); err != nil {
		panic(err)
	}
	wait, _ := in["settings"].(object)["wait"].(float64)
	result := []any{}
	hook(in, wait, func(item any) { result = append(result, item) })
	data, _ := json.Marshal(object{"result": result})
	return send(data)
}

func texts(o object, names ...string) string {
	var parts []string
	for _, name := range names {
		parts = append(parts, o[name].(string))
	}
	return strings.Join(parts, "|")
}

func lookUp(o object, mapName, key string) string {
	value, _ := o[mapName].(object)[key].(string)
	return value
}

//go:wasmexport tenure_validate
func validate(pointer, size uint32) uint64 {
	return serve(pointer, size, func(in object, wait float64, say func(any)) {
		if wait < 0 {
			say("wait must not be negative on " + in["hook"].(string))
		}
	})
}

//go:wasmexport tenure_repair
func repair(pointer, size uint32) uint64 {
	return serve(pointer, size, func(in object, wait float64, say func(any)) {
		node := in["node"].(object)
		reboots := node["reboots"].([]any)
		for _, item := range node["conditions"].([]any) {
			c := item.(object)
			if (c["type"] != "Ready" && c["type"] != "KernelReady") || c["status"] == "True" {
				continue
			}
			if c["reason"] == "Benign" {
				say(object{"action": "Ignore", "condition": c["type"], "why": c["message"]})
				continue
			}
			action, at := "Replace", c["since"].(float64)
			if c["status"] == "False" && len(reboots) < 2 {
				action = "Reboot"
			}
			for _, reboot := range reboots {
				at = max(at, reboot.(float64))
			}
			say(object{
				"action": action, "condition": c["type"], "at": at + wait, "gracePeriodSeconds": in["pool"].(object)["gracePeriodSeconds"],
				"priority": len(node["taints"].([]any)), "fallback": c["reason"] == "", "why": texts(c, "reason", "message"),
			})
		}
	})
}

//go:wasmexport tenure_expiration
func expiration(pointer, size uint32) uint64 {
	return serve(pointer, size, func(in object, wait float64, say func(any)) {
		node, pool := in["node"].(object), in["pool"].(object)
		if mode, ok := (object{"gold": "Graceful", "pci": "Forceful"})[lookUp(node, "labels", "tier")]; ok {
			say(object{"mode": mode, "at": node["createdAt"].(float64) + wait, "why": strings.Join([]string{
				texts(node, "name", "instanceType", "zone", "capacityType", "kubeletVersion", "osImage", "kernelVersion"),
				lookUp(node, "annotations", "note"), texts(pool, "name", "provider"), lookUp(pool, "labels", "team"),
			}, "|")})
		}
		for _, taint := range node["taints"].([]any) {
			say(object{"mode": "Eventual", "at": node["createdAt"], "gracePeriodSeconds": 0, "why": texts(taint.(object), "key", "value", "effect")})
		}
	})
}

//go:wasmexport tenure_candidate
func candidate(pointer, size uint32) uint64 {
	return serve(pointer, size, func(in object, wait float64, say func(any)) {
		usage := in["usage"].(object)
		if usage["pods"].(float64) > 0 {
			say(object{
				"reasons": []string{"Empty", "Underutilized"}, "notBefore": usage["lastPodChangeAt"].(float64) + wait,
				"taint": "PreferNoSchedule", "cost": usage["requested"].(object)["cpu"],
			})
		}
		if memory, _ := usage["allocatable"].(object)["memory"].(float64); memory > 1<<32 {
			say(object{"reasons": []string{"Expired", "Drifted"}, "taint": "None"})
		}
		if lookUp(in["pool"].(object), "annotations", "freeze") == "true" {
			say(object{"hold": true, "notBefore": in["now"].(float64)})
		}
		for _, item := range in["pods"].([]any) {
			if pod := item.(object); lookUp(pod, "labels", "app") == "spark" {
				say(object{
					"taint": "NoSchedule", "notBefore": pod["startedAt"], "cost": pod["priority"].(float64),
					"why": texts(pod, "namespace", "name", "ownerKind", "phase") + "|" + lookUp(pod, "annotations", "note"),
				})
			}
		}
	})
}
