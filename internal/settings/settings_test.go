package settings

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

func TestASettingOverrulesItsVariable(t *testing.T) {
	t.Setenv("FERRY_TRANSPORTS", "TCP, shm\n")
	t.Setenv("FERRY_COPY_THREADS", "9")
	for typed, want := range map[string]time.Duration{"3": 3 * time.Second, " 0.5 ": 500 * time.Millisecond, "250 MS": 250 * time.Millisecond, "1m": time.Minute} {
		t.Setenv("FERRY_PEER_TIMEOUT", typed)
		cfg, err := Typed{CopyThreads: " 2 "}.Config()
		if err != nil || cfg.PeerTimeout != want || cfg.CopyThreads != 2 || !slices.Equal(cfg.Transports, []string{"tcp", "shm"}) {
			t.Errorf("%q gave %+v, %v", typed, cfg, err)
		}
	}
}

func TestAMistakeNamesItsVariable(t *testing.T) {
	for variable, typed := range map[string]Typed{
		"FERRY_PEER_TIMEOUT": {PeerTimeout: "-1"}, "FERRY_COPY_THREADS": {CopyThreads: "many"}, "FERRY_LOG": {Log: "loud"},
	} {
		if _, err := typed.Config(); !errors.Is(err, ferry.ErrInvalid) || !strings.Contains(err.Error(), variable) {
			t.Errorf("%+v gave %v", typed, err)
		}
	}
}
