//go:build linux && cgo

package main

import "github.com/ferry/ferry"

// metricsForm is the JSON that ferry.h promises. It may gain keys, and never lose or change one.
type metricsForm struct {
	Peers     int            `json:"peers"`
	Regions   int            `json:"regions"`
	Queues    map[string]int `json:"queues"`
	Traffic   []trafficForm  `json:"traffic"`
	Failures  []failureForm  `json:"failures"`
	Fallbacks []fallbackForm `json:"fallbacks"`
}

type trafficForm struct {
	Op             string  `json:"op"`
	Direction      string  `json:"direction"`
	Route          string  `json:"route"`
	Storage        bool    `json:"storage"`
	Operations     int64   `json:"operations"`
	Bytes          int64   `json:"bytes"`
	Durations      []int64 `json:"durations"`
	ElapsedSeconds float64 `json:"elapsed_seconds"`
}

type failureForm struct {
	Op    string `json:"op"`
	Route string `json:"route"`
	Kind  string `json:"kind"`
	Count int64  `json:"count"`
}

type fallbackForm struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Count int64  `json:"count"`
}

// formOfMetrics leaves no slice nil, since that would be null.
func formOfMetrics(m ferry.Metrics) metricsForm {
	form := metricsForm{m.Peers, m.Regions, m.Queues, []trafficForm{}, []failureForm{}, []fallbackForm{}}
	for _, t := range m.Traffic {
		form.Traffic = append(form.Traffic, trafficForm{
			t.Op, t.Direction, t.Route, t.Storage, t.Operations, t.Bytes, append([]int64{}, t.Durations...), t.Elapsed.Seconds(),
		})
	}
	for _, f := range m.Failures {
		form.Failures = append(form.Failures, failureForm{f.Op, f.Route, f.Kind, f.Count})
	}
	for _, f := range m.Fallbacks {
		form.Fallbacks = append(form.Fallbacks, fallbackForm{f.From, f.To, f.Count})
	}
	return form
}
