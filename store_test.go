package ferry_test

import (
	"errors"
	"testing"

	"github.com/ferry/ferry"
)

type tunedStore struct {
	closedStore
	tuning ferry.Tuning
}

func (s tunedStore) Tuning(ferry.Op) ferry.Tuning { return s.tuning }

func TestATuningIsHeldToItsLimits(t *testing.T) {
	agent := newAgent(t, ferry.Config{})
	for want, tunings := range map[error][]ferry.Tuning{
		nil:              {{BatchBytes: 8 << 20, Depth: 256}},
		ferry.ErrLimit:   {{BatchBytes: 8<<20 + 1}, {Depth: 257}},
		ferry.ErrInvalid: {{BatchBytes: -1}, {Depth: -1}},
	} {
		for _, tuning := range tunings {
			if _, err := agent.RegisterStore(tunedStore{tuning: tuning}, 8, nil); !errors.Is(err, want) {
				t.Errorf("%+v gives %v, want %v", tuning, err, want)
			}
		}
	}
}
