//go:build linux && cgo

package main

import (
	"cmp"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/exporter"
	"github.com/ferry/ferry/internal/settings"
	"github.com/ferry/ferry/metrics"
)

const (
	defaultPeerTimeout = 10 * time.Second
	// spareSlots keep a call from C from waiting up to 15 ms for a busy goroutine to be preempted.
	spareSlots = 4
)

// cores is what the scheduler had at first. The library has its runtime to itself.
var cores = sync.OnceValue(func() int { return runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareSlots) })

func configure(typed settings.Typed) (ferry.Config, error) {
	cfg, err := typed.Config()
	cfg.CopyThreads = cmp.Or(cfg.CopyThreads, min(cores(), 4))
	cfg.PeerTimeout = cmp.Or(cfg.PeerTimeout, defaultPeerTimeout)
	return cfg, err
}

// exporters are by address. The agents of a process share one, which stays.
var exporters = struct {
	sync.Mutex
	at map[string]*exporter.Exporter
}{at: map[string]*exporter.Exporter{}}

func exporterAt(address string, log *slog.Logger) (e *exporter.Exporter, err error) {
	exporters.Lock()
	defer exporters.Unlock()
	if e = exporters.at[address]; e == nil {
		if e, err = exporter.Start(address); err == nil {
			exporters.at[address] = e
			log.Info("serving metrics", "url", "http://"+e.Addr+"/metrics")
		}
	}
	return e, err
}

func startAgent(cfg ferry.Config, metricsAddress string) (*ferry.Agent, error) {
	agent, err := ferry.New(cfg)
	address := settings.Address(settings.Or(metricsAddress, "FERRY_METRICS"))
	if err != nil || address == "" {
		return agent, err
	}
	log := cmp.Or(cfg.Logger, slog.Default())
	e, err := exporterAt(address, log)
	// Worker processes inherit one variable, and only the first of them can have its port.
	if err != nil && (metricsAddress != "" || !errors.Is(err, syscall.EADDRINUSE)) {
		return nil, errors.Join(err, agent.Close())
	}
	collector := prometheus.WrapCollectorWith(prometheus.Labels{"agent": agent.Name()}, metrics.NewCollector(agent))
	if err == nil {
		err = e.Register(collector)
	}
	if err != nil {
		log.Warn("this agent's metrics are not served", "agent", agent.Name(), "error", err)
		return agent, nil
	}
	go func() {
		<-agent.Self().Done()
		e.Unregister(collector)
	}()
	return agent, nil
}
