// Package ec2prices is the built-in list of what EC2 instances cost, for when AWS cannot be asked.
package ec2prices

import (
	_ "embed"
	"encoding/csv"
	"strconv"
	"strings"
	"sync"

	"github.com/tenure-project/tenure/internal/nodelabels"
)

//go:embed us-east-1.csv
var list string

// OnDemand gives each instance type's price for an hour in us-east-1, in US dollars. The map must not be changed.
var OnDemand = sync.OnceValue(func() map[string]float64 {
	reader := csv.NewReader(strings.NewReader(list))
	reader.Comment = '#'
	rows, _ := reader.ReadAll() // A test reads the file too.
	prices := make(map[string]float64, len(rows))
	for _, row := range rows {
		prices[row[0]], _ = strconv.ParseFloat(row[1], 64)
	}
	return prices
})

// Of is the list price of a machine with these labels. It is 0 for spot and for Windows, which the list does not cover.
func Of(instanceType, capacityType string, labels map[string]string) float64 {
	if capacityType != "" && capacityType != "on-demand" || nodelabels.Windows(labels) {
		return 0
	}
	return OnDemand()[instanceType]
}
