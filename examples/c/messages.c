/* A worker draws a number from a leader's counter, and tells the leader in a tagged message. */
#include <stdio.h>

#include "ferry.h"
#include "must.h"

enum { DRAWN = 7 };

int main(void) {
	static uint64_t next = 41;
	ferry_agent leader, worker;
	ferry_region counter;
	char *ticket;
	must(ferry_agent_new(NULL, &leader));
	must(ferry_register(leader, &next, sizeof next, &(ferry_region_options){.name = "next"}, &counter));
	must(ferry_agent_ticket(leader, &ticket));

	ferry_peer peer;
	ferry_key key;
	uint64_t drawn;
	must(ferry_agent_new(&(ferry_config){.name = "worker"}, &worker));
	must(ferry_connect(worker, ticket, &peer, NULL));
	must(ferry_lookup(peer, "next", &key, NULL));
	must(ferry_atomic(peer, FERRY_ATOMIC_ADD, 64, &key, 0, 1, 0, &drawn, NULL));
	must(ferry_send(peer, DRAWN, &drawn, sizeof drawn, 0, NULL));

	/* A receive with a timeout of 10 s. */
	ferry_pending pending;
	ferry_recv_info info;
	uint64_t told;
	char *name;
	if (must(ferry_recv(leader, DRAWN, FERRY_EXACT, &told, sizeof told, &info, &pending)) == FERRY_PENDING) {
		ferry_wait(pending.handle, 10000000000);
		must(ferry_cancel(pending.handle)); /* which gives the outcome, if there is one by now */
		must(ferry_release(pending.handle));
	}
	must(ferry_name(info.from, &name));
	printf("%s drew %d, and %d is next\n", name, (int)told, (int)next);

	ferry_free(name);
	ferry_free(ticket);
	must(ferry_release(worker));
	must(ferry_release(counter));
	must(ferry_release(leader));
}
