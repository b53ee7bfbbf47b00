package userdata

import (
	"errors"
	"fmt"

	"github.com/pelletier/go-toml/v2"
)

// table is a TOML table. The pool's own settings may be anything that Bottlerocket knows.
type table = map[string]any

func bottlerocket(node Node, extra string) (string, error) {
	document := table{}
	if err := toml.Unmarshal([]byte(extra), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return "", fmt.Errorf("is not TOML, which is all that Bottlerocket reads: %w", err)
	}
	kubernetes, err := descend(document, "settings", "kubernetes")
	if err != nil {
		return "", err
	}
	kubernetes["cluster-name"] = node.Cluster.Name
	kubernetes["api-server"] = node.Cluster.Endpoint
	kubernetes["cluster-certificate"] = node.Cluster.CertificateAuthority
	kubernetes["max-pods"] = node.MaxPods

	labels, err := descend(kubernetes, "node-labels")
	if err != nil {
		return "", err
	}
	for key, value := range node.Labels {
		labels[key] = value
	}
	taints, err := descend(kubernetes, "node-taints")
	if err != nil {
		return "", err
	}
	effects := map[string][]string{}
	for _, taint := range node.Taints {
		effects[taint.Key] = append(effects[taint.Key], taint.Value+":"+string(taint.Effect))
		taints[taint.Key] = effects[taint.Key]
	}
	text, err := toml.Marshal(document)
	return string(text), err
}

// descend gives the table at a path, and makes it if need be.
func descend(from table, path ...string) (table, error) {
	for _, key := range path {
		if from[key] == nil {
			from[key] = table{}
		}
		next, ok := from[key].(table)
		if !ok {
			return nil, fmt.Errorf("gives %s a value: it must be a table", key)
		}
		from = next
	}
	return from, nil
}
