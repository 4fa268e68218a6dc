//go:build linux && cgo

package main

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

func TestMetricsKeepTheirJSON(t *testing.T) {
	for want, metrics := range map[string]ferry.Metrics{
		`{"peers":0,"regions":0,"queues":{},"traffic":[],"failures":[],"fallbacks":[]}`: {Queues: map[string]int{}},

		`{"peers":1,"regions":2,"queues":{"sends":3},"traffic":[` +
			`{"op":"read","direction":"in","route":"tcp","storage":true,"operations":4,"bytes":5,"durations":[0,4],"elapsed_seconds":1.5},` +
			`{"op":"send","direction":"out","route":"self","storage":false,"operations":6,"bytes":7,"durations":[],"elapsed_seconds":0}],` +
			`"failures":[{"op":"write","route":"rdma","kind":"stale","count":8}],"fallbacks":[{"from":"rdma","to":"tcp","count":9}]}`: {
			Peers: 1, Regions: 2, Queues: map[string]int{"sends": 3},
			Traffic: []ferry.TrafficCount{
				{Op: "read", Direction: "in", Route: "tcp", Storage: true, Operations: 4, Bytes: 5, Durations: []int64{0, 4}, Elapsed: 1500 * time.Millisecond},
				{Op: "send", Direction: "out", Route: "self", Operations: 6, Bytes: 7},
			},
			Failures:  []ferry.FailureCount{{Op: "write", Route: "rdma", Kind: "stale", Count: 8}},
			Fallbacks: []ferry.FallbackCount{{From: "rdma", To: "tcp", Count: 9}},
		},
	} {
		if got, err := json.Marshal(formOfMetrics(metrics)); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}
