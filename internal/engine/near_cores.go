package engine

// nearCores returns the cores beside a bulk run's local memory, if that lies on one node of several. A
// shorter run would end before a thread had made up for moving.
func (r *run) nearCores() []int {
	machine := r.peer.agent.regions.Machine
	if r.plan.Bytes < bulkFrom || machine.NodeCount() < 2 {
		return nil
	}
	var node uint16
	for _, local := range r.local.all {
		switch n := local.Place().Node; {
		case node == 0:
			node = n
		case n != 0 && n != node:
			return nil
		}
	}
	return machine.Cores(node)
}
