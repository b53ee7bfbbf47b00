// Package conformance checks that ABI 1 does not change.
//
// Its testdata has one policy that reads every field of the input and gives
// every field of a verdict, written four times: in Rego, with the Go SDK, with
// the Rust SDK, and directly against the ABI. All must pass abi1_test.yaml and
// agree on random nodes.
package conformance
