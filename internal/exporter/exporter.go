// Package exporter serves metrics to Prometheus, for the tool and the C library.
package exporter

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// An Exporter is a running server, whose Addr has the port that it got.
type Exporter struct {
	*http.Server
	*prometheus.Registry
}

// Start serves the metrics of the process, and of the collectors that are registered later.
func Start(address string) (*Exporter, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("FERRY_METRICS (--metrics): %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	server := &http.Server{
		Addr: listener.Addr().String(), Handler: routes,
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
	}
	go func() { _ = server.Serve(listener) }()
	return &Exporter{server, registry}, nil
}
