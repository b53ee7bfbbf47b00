package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tenure-project/tenure/e2e/internal/harness"
)

// result is one run's file.
type result struct {
	Subject   string    `json:"subject"`
	Workload  string    `json:"workload"`
	Scale     float64   `json:"scale"`
	StartedAt time.Time `json:"startedAt"`
	Stages    []*stage  `json:"stages"`
}

type stage struct {
	Name string `json:"name"`
	// Figures lack the time of what never happened.
	Figures []figure `json:"figures"`
	// Writes are counted by verb, resource and status code.
	Writes map[string]int `json:"writes"`
	// Prices are the seconds since the stage began, and the nodes' price from then on.
	Prices [][2]float64 `json:"prices"`

	start       time.Time
	cpuBefore   float64
	loadSum     float64
	loadSamples int
}

type figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

func (s *stage) add(name string, value float64) { s.Figures = append(s.Figures, figure{name, value}) }

func (s *stage) count(name string, count int) { s.add(name, float64(count)) }

func (s *stage) seconds(at time.Time) float64 { return at.Sub(s.start).Seconds() }

func (s *stage) addFleet(size fleetSize, bound float64) {
	s.count("nodes", size.nodes)
	s.add("price", size.price)
	s.add("price above the bound, %", 100*(size.price/bound-1))
}

func (s *stage) addDisruption(h *history, writes []harness.Request) {
	s.count("pods left unschedulable for a time", countIf(h.pods, func(_ string, p *podLife) bool { return p.created.After(s.start) && p.wasUnschedulable }))
	s.count("most nodes draining at once", h.mostDraining(writes))
	s.count("nodes launched", countIf(h.nodes, func(_ string, n *nodeLife) bool { return n.created.After(s.start) }))
	s.count("nodes removed", countIf(h.nodes, func(_ string, n *nodeLife) bool { return n.gone.After(s.start) }))
}

// noteLoad does nothing between stages.
func (s *stage) noteLoad() {
	fs, err := procfs.NewDefaultFS()
	if s == nil || err != nil {
		return
	}
	if load, err := fs.LoadAvg(); err == nil {
		s.loadSum += load.Load1
		s.loadSamples++
	}
}

func countIf[K comparable, V any](all map[K]V, counts func(K, V) bool) (count int) {
	for key, value := range all {
		if counts(key, value) {
			count++
		}
	}
	return count
}

func (r result) save(file string) error {
	if len(r.Stages) == 0 {
		return nil
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}

func readResults(folder string) ([]result, error) {
	files, err := filepath.Glob(filepath.Join(folder, "*.json"))
	if err != nil {
		return nil, err
	}
	results := make([]result, len(files))
	for i, file := range files {
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &results[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return results, nil
}
