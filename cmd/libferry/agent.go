//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/settings"
	"github.com/ferry/ferry/internal/version"
)

type agent struct {
	*ferry.Agent
	peerTimeout time.Duration
}

func agentOf(h C.ferry_agent) *agent { return get[*agent](h, "agent") }

//export goferry_agent_new
func goferry_agent_new(c *C.ferry_config, out *C.ferry_agent) C.ferry_status {
	return guard(func() error {
		c, out = orZero(c), need(out, "agent")
		checkKnown(0, 0, c.reserved[:])
		typed := settings.Typed{
			Listen: C.GoString(c.listen), Secret: C.GoString(c.secret), Transports: C.GoString(c.transports), Log: C.GoString(c.log),
			Interfaces: C.GoString(c.interfaces), CopyThreads: unlessZero(c.copy_threads),
			Advertise: C.GoString(c.advertise), SocketDir: C.GoString(c.socket_dir),
			Protection: settings.Protection{
				Encrypt: unlessZero(c.encrypt), Checksums: unlessZero(c.checksums),
				Certificate: C.GoString(c.tls_cert), Key: C.GoString(c.tls_key), Authority: C.GoString(c.tls_ca),
			},
			RDMA: settings.RDMA{
				Devices: C.GoString(c.rdma_devices), GID: C.GoString(c.rdma_gid), LID: unlessZero(c.rdma_lid), MTU: unlessZero(c.rdma_mtu),
				TrafficClass: unlessZero(c.rdma_traffic_class), ServiceLevel: unlessZero(c.rdma_service_level),
			},
		}
		if c.peer_timeout_ns != 0 {
			typed.PeerTimeout = time.Duration(c.peer_timeout_ns).String()
		}
		refreshEnvironment()
		cfg, err := configure(typed)
		if err != nil {
			return err
		}
		cfg.Name = C.GoString(c.name)
		core, err := startAgent(cfg, C.GoString(c.metrics))
		return give(out, &agent{core, cfg.PeerTimeout}, err)
	})
}

func unlessZero(setting C.int64_t) string {
	if setting == 0 {
		return ""
	}
	return fmt.Sprint(int64(setting))
}

//export goferry_agent_close
func goferry_agent_close(h C.ferry_agent, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		if a, isNixl := get[any](h, "agent").(nixlAgent); isNixl {
			return abandonable(ctx, a.Close)
		}
		return abandonable(ctx, agentOf(h).Close)
	})
}

//export goferry_version
func goferry_version(out **C.char) C.ferry_status {
	return guard(func() error { return giveText(out, version.Text()) })
}

//export goferry_agent_ticket
func goferry_agent_ticket(h C.ferry_agent, out **C.char) C.ferry_status {
	return guard(func() error { return giveText(out, agentOf(h).Ticket()) })
}

//export goferry_agent_metrics
func goferry_agent_metrics(h C.ferry_agent, out **C.char) C.ferry_status {
	return guard(func() error { return giveJSON(out, formOfMetrics(agentOf(h).Metrics())) })
}

//export goferry_name
func goferry_name(h C.ferry_handle, out **C.char) C.ferry_status {
	return guard(func() error { return giveText(out, get[interface{ Name() string }](h, "agent or peer").Name()) })
}

func giveText(out **C.char, text string) error {
	need(out, "the output")
	*out = C.CString(text)
	return nil
}

func giveJSON(out **C.char, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return giveText(out, string(text))
}
