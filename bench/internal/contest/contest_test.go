package contest

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func steady(name string, speed float64, err error) *Contender {
	return &Contender{Name: name, Turn: func(context.Context) (float64, error) { return speed, err }}
}

func TestAHeatKeepsTheFastestAndCountsNoTurn(t *testing.T) {
	slow, fast, middling := steady("", 1, nil), steady("", 3, nil), steady("", 2, nil)
	got, err := Plain.Heat(t.Context(), 2, []*Contender{slow, fast, middling, steady("", 9, ErrUnavailable)})
	if err != nil || !slices.Equal(got, []*Contender{fast, middling}) || fast.Speeds != nil {
		t.Errorf("got %v, %v, and the speeds %v", got, err, fast.Speeds)
	}
	broken := errors.New("broken")
	if _, err := Plain.Heat(t.Context(), 1, []*Contender{fast, steady("", 0, broken)}); !errors.Is(err, broken) {
		t.Errorf("got %v from a heat with a failure", err)
	}
}

func TestOneLuckyTurnWinsNoHeat(t *testing.T) {
	speeds := []float64{9, 1, 1}
	lucky, sound := &Contender{Turn: func(context.Context) (speed float64, _ error) {
		speed, speeds = speeds[0], speeds[1:]
		return speed, nil
	}}, steady("", 2, nil)
	if got, err := Plain.Winner(t.Context(), []*Contender{lucky, sound}); err != nil || got != sound || got.Speeds != nil || lucky.InHeat != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestSpellsOfTheMachineDecideNoComparison(t *testing.T) {
	// The second is a quarter faster in any spell, but the first has had one more quick turn.
	lucky, better := &Contender{Speeds: []float64{4, 4, 12, 12, 12}}, &Contender{Speeds: []float64{5, 5, 5, 15, 15}}
	if got := better.Over(lucky.Speeds); got != 1.25 || Fastest(lucky, better) != better || Fastest(better, lucky) != better {
		t.Errorf("got the ratio %v, and %v as the fastest", got, Fastest(lucky, better).Speeds)
	}
}

func TestEachRepeatStartsWithAnother(t *testing.T) {
	var order string
	noting := Referee(func(ctx context.Context, c *Contender) (float64, error) {
		order += c.Name
		return c.Turn(ctx)
	})
	all := []*Contender{steady("a", 1, nil), steady("b", 2, nil), steady("c", 3, nil)}
	if err := noting.Rotate(t.Context(), 2, all); err != nil || order != "abcbca" || !slices.Equal(all[1].Speeds, []float64{2, 2}) {
		t.Errorf("got %v, the order %s and the speeds %v", err, order, all[1].Speeds)
	}
}

func TestTheEnvironmentLosesInheritedTuning(t *testing.T) {
	t.Setenv("UCX_TLS", "rc")
	t.Setenv("KEPT", "1")
	variables, flags := Setting("MC_A=1 --param b=2").Split()
	got := Environment(variables...)
	if slices.Contains(got, "UCX_TLS=rc") || !slices.Contains(got, "KEPT=1") || !slices.Contains(got, "MC_A=1") {
		t.Error("an inherited variable is wrongly kept or lost, or the setting's is missing")
	}
	if want := []string{"--param", "b=2"}; !slices.Equal(flags, want) {
		t.Errorf("got the flags %q, want %q", flags, want)
	}
}
