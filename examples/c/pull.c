/* One agent offers a cache, and another reads three blocks of it. docs/c.md says how to build this. */
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "ferry.h"
#include "must.h"

enum { BLOCK = 1 << 20, BLOCKS = 16 };

static ferry_list blocks_of(const ferry_key *key, int64_t count) {
	ferry_span span = {.length = BLOCK, .stride = BLOCK, .count = count};
	ferry_list list;
	must(ferry_list_new(key, 1, &span, 1, &list));
	return list;
}

/* A program with an event loop would put the descriptor there. */
static void await(ferry_handle pending) {
	ferry_events events;
	struct pollfd ready = {.events = POLLIN};
	ferry_handle ended;
	must(ferry_events_new(&events, &ready.fd));
	must(ferry_events_add(events, pending));
	while (ferry_events_next(events, &ended) == FERRY_ERR_WOULD_BLOCK) {
		poll(&ready, 1, -1);
	}
	must(ferry_wait(ended, 0));
	must(ferry_release(ended));
	must(ferry_release(events));
}

int main(void) {
	ferry_agent prefill, decode;
	ferry_region cache, mine;
	void *cached;
	char *ticket;
	must(ferry_agent_new(&(ferry_config){.name = "prefill"}, &prefill));
	must(ferry_alloc(prefill, BLOCKS * BLOCK, &(ferry_region_options){.name = "kv"}, &cache, &cached));
	for (int i = 0; i < BLOCKS; i++) {
		memset((char *)cached + i * BLOCK, 'a' + i, BLOCK);
	}
	must(ferry_agent_ticket(prefill, &ticket));

	/* The rest could be in another process, given the ticket. */
	static char pulled[3][BLOCK];
	ferry_peer peer;
	ferry_key near, far;
	must(ferry_agent_new(&(ferry_config){.name = "decode"}, &decode));
	must(ferry_register(decode, pulled, sizeof pulled, NULL, &mine));
	must(ferry_region_key(mine, &near));
	must(ferry_connect(decode, ticket, &peer, NULL));
	must(ferry_lookup(peer, "kv", &far, NULL));
	ferry_free(ticket);

	int32_t wanted[] = {2, 0, 1};
	ferry_request request = {
		.op = FERRY_READ,
		.local = {.list = blocks_of(&near, 3)},
		.remote = {.list = blocks_of(&far, BLOCKS), .index_size = sizeof *wanted, .index = wanted, .count = 3},
	};
	ferry_transfer transfer;
	ferry_pending pending;
	must(ferry_transfer_new(peer, &request, &transfer));
	if (must(ferry_post(transfer, "done", 4, &pending)) == FERRY_PENDING) {
		await(pending.handle);
	}

	ferry_stats stats;
	ferry_notification note;
	must(ferry_transfer_stats(transfer, &stats, NULL, NULL));
	must(ferry_next_notification(prefill, &note, NULL));
	printf("pulled %c%c%c over %s: %.*s\n", pulled[0][0], pulled[1][7], pulled[2][BLOCK - 1], stats.route, (int)note.length, (char *)note.data);
	ferry_free(note.data);

	ferry_handle all[] = {transfer, request.local.list, request.remote.list, mine, cache, decode, prefill};
	for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
		must(ferry_release(all[i]));
	}
}
