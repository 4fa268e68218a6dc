package plot

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestTicksEncloseTheValues(t *testing.T) {
	for _, c := range []struct{ values, want []float64 }{
		{[]float64{25, 4, 12}, []float64{3, 10, 30}},
		{[]float64{1}, []float64{1, 3}},
		{[]float64{2, 50_000}, []float64{1, 10, 100, 1e3, 1e4, 1e5}},
	} {
		if got := Around(c.values); !slices.Equal(got, c.want) {
			t.Errorf("around %v: got %v, want %v", c.values, got, c.want)
		}
	}
}

func TestPointsLieOnLogarithmicAxesInsideTheFrame(t *testing.T) {
	axis := Axis{Label: "a < b", Ticks: []float64{1, 100}}
	svg := SVG(Chart{X: axis, Y: axis, Series: []Series{{Name: "R&D", Points: []Point{{1, 1}, {10, 10}, {100, 1e9}}}}})
	if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
		t.Error(err)
	}
	if want := `d="M70 356L260 196L450 36M`; !strings.Contains(svg, want) {
		t.Errorf("no %s in\n%s", want, svg)
	}
}
