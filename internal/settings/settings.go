// Package settings reads what operators type, for the tool and the C library alike.
package settings

import (
	"cmp"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/commas"
	"github.com/ferry/ferry/internal/fault"
)

// Typed are an agent's settings as text. An empty one is taken from its FERRY_ variable.
type Typed struct {
	Listen, Advertise, SocketDir, Transports, Interfaces string
	Secret, PeerTimeout, CopyThreads, Log                string
	Protection                                           Protection
	RDMA                                                 RDMA
}

// Or returns a setting, or else a variable, without the white space around it.
func Or(typed, variable string) string {
	return cmp.Or(strings.TrimSpace(typed), strings.TrimSpace(os.Getenv(variable)))
}

// Split cuts a list at commas and white space.
func Split(list string) []string { return commas.Split(list) }

// Config turns the RDMA and CUDA drivers on, and leaves what is set nowhere at its zero value.
func (t Typed) Config() (cfg ferry.Config, err error) {
	cfg.Listen = Address(Or(t.Listen, "FERRY_LISTEN"))
	cfg.Advertise = Split(Or(t.Advertise, "FERRY_ADVERTISE"))
	cfg.SocketDir = Or(t.SocketDir, "FERRY_SOCKET_DIR")
	cfg.Transports = Split(strings.ToLower(Or(t.Transports, "FERRY_TRANSPORTS")))
	cfg.Interfaces = Split(Or(t.Interfaces, "FERRY_INTERFACES"))
	cfg.Secret = Or(t.Secret, "FERRY_SECRET")
	if cfg.PeerTimeout, err = timeout(Or(t.PeerTimeout, "FERRY_PEER_TIMEOUT")); err != nil {
		return cfg, err
	}
	if cfg.CopyThreads, err = threads(Or(t.CopyThreads, "FERRY_COPY_THREADS")); err != nil {
		return cfg, err
	}
	if err := t.Protection.apply(&cfg); err != nil {
		return cfg, err
	}
	driver, err := t.RDMA.driver()
	if err != nil {
		return cfg, err
	}
	cfg.Drivers = []ferry.Driver{driver, cuda.New(nil)}
	cfg.Logger, err = Logger(Or(t.Log, "FERRY_LOG"))
	return cfg, err
}

func timeout(typed string) (time.Duration, error) {
	text := strings.ToLower(strings.Join(strings.Fields(typed), ""))
	if text == "" {
		return 0, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, fault.New(fault.ErrInvalid, "FERRY_PEER_TIMEOUT (--peer-timeout): %q is not a time like 10s or 500ms", typed)
	}
	return d, nil
}

func threads(typed string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(typed, "0"))
	if err != nil || n < 0 {
		return 0, fault.New(fault.ErrInvalid, "FERRY_COPY_THREADS (--copy-threads): %q is not a number of threads", typed)
	}
	return n, nil
}

// Logger writes to standard error from a level up. It is nil for no level.
func Logger(from string) (*slog.Logger, error) {
	if from == "" {
		return nil, nil
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(strings.Replace(strings.ToLower(from), "warning", "warn", 1))); err != nil {
		return nil, fault.New(fault.ErrInvalid, "FERRY_LOG (--log): %q is not a level; there are debug, info, warn and error", from)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})), nil
}
