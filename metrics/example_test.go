package metrics_test

import (
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/metrics"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A server would hand the registry to promhttp.HandlerFor.
func ExampleNewCollector() {
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(agent))

	_, err = agent.Register(make([]byte, 4096), nil)
	check(err)
	families, err := registry.Gather()
	check(err)
	for _, family := range families {
		if family.GetName() == "ferry_regions" {
			fmt.Println(family.GetHelp(), family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	// Output: Open regions. 1
}
