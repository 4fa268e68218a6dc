//go:build linux

package main

// #include "private.h"
import "C"

import "github.com/ferry/ferry"

//export goferry_transfer_stats
func goferry_transfer_stats(h C.ferry_transfer, out *C.ferry_stats, rejected **C.ferry_rejection, count *C.size_t) C.ferry_status {
	return guard(func() error {
		s := get[*transfer](h, "transfer").Stats()
		*need(out, "stats") = C.ferry_stats{
			bytes: C.int64_t(s.Bytes), total: C.int64_t(s.Total), elapsed_ns: C.int64_t(s.Elapsed), route: routeField(s.Route),
		}
		return giveRejections(rejected, count, s.Rejected)
	})
}

//export goferry_transfer_estimate
func goferry_transfer_estimate(h C.ferry_transfer, out *C.ferry_estimate, rejected **C.ferry_rejection, count *C.size_t) C.ferry_status {
	return guard(func() error {
		e := get[*transfer](h, "transfer").Estimate()
		*need(out, "estimate") = C.ferry_estimate{duration_ns: C.int64_t(e.Duration), margin_ns: C.int64_t(e.Margin), route: routeField(e.Route)}
		return giveRejections(rejected, count, e.Rejected)
	})
}

func routeField(route string) (field [64]C.char) {
	for i := range min(len(route), len(field)-1) {
		field[i] = C.char(route[i])
	}
	return field
}

func giveRejections(out **C.ferry_rejection, count *C.size_t, rejected []ferry.Rejection) error {
	if out == nil {
		return nil
	}
	return tableAt(out, count).give(len(rejected), func(i int, text textStore) C.ferry_rejection {
		return C.ferry_rejection{route: text(rejected[i].Route), reason: text(rejected[i].Reason)}
	})
}
