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
	for tuning, want := range map[ferry.Tuning]error{
		{BatchBytes: 8 << 20, Depth: 256}: nil,
		{BatchBytes: 8<<20 + 1}:           ferry.ErrLimit,
		{Depth: 257}:                      ferry.ErrLimit,
		{BatchBytes: -1}:                  ferry.ErrInvalid,
		{Depth: -1}:                       ferry.ErrInvalid,
	} {
		if _, err := agent.RegisterStore(tunedStore{tuning: tuning}, 8, nil); !errors.Is(err, want) {
			t.Errorf("%+v gives %v, want %v", tuning, err, want)
		}
	}
}
