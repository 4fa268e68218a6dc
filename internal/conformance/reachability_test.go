//go:build linux

package conformance

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

var listRoutes = define(func(n *node, _ nothing) ([]ferry.Reachability, error) {
	return n.peer.Routes(context.Background())
})

var listFallbacks = define(func(n *node, _ nothing) ([]ferry.FallbackCount, error) {
	return n.agent.Metrics().Fallbacks, nil
})

func TestForbiddenCMAShowsBeforeAnyTransferAndCountsAsAFall(t *testing.T) {
	onRoutes(t, []route{cmaRoute}, func(r *rig) {
		confined := spawn(r.T)
		if _, err := forbidCMA.try(confined, nothing{}); err != nil {
			testkit.Lacks(r, "seccomp filters: "+err.Error())
		}
		r = r.with(confined.start(r.config))
		for party, reachable := range map[*party]bool{r.near: true, r.far: false} {
			routes := listRoutes.on(party, nothing{})
			cma := routes[slices.IndexFunc(routes, func(x ferry.Reachability) bool { return x.Route == cmaRoute.name })]
			if cma.Reachable != reachable || strings.Contains(cma.Reason, "CAP_SYS_PTRACE") == reachable {
				r.Errorf("got %+v, want it reachable: %v", cma, reachable)
			}
		}
		back := r.reversed()
		for range 2 {
			back.runOn(ringRoute.name, between(ferry.Read, back.local(2*mib), back.remote(2*mib)))
		}
		if falls := listFallbacks.on(r.far, nothing{}); !reflect.DeepEqual(falls, []ferry.FallbackCount{{From: "shm/cma", To: "shm/ring", Count: 2}}) {
			r.Errorf("counted %+v", falls)
		}
	}, anyRoute)
}
