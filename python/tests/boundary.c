/* What only a C caller can do, or do wrong. The Python tests reach the rest of the library. */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checks.h"

static ferry_agent agent;
static ferry_peer self;

static void bad_handles(void) {
	ferry_region region;
	ferry_key key;
	void *memory;
	OK(ferry_alloc(agent, 8, NULL, &region, &memory));
	FAILS(ferry_region_key(0, &key), FERRY_ERR_INVALID, "null");
	FAILS(ferry_region_key(agent, &key), FERRY_ERR_INVALID, "not that of any region");
	FAILS(ferry_flush(0xdeadbeef1, NULL), FERRY_ERR_INVALID, "never was");
	FAILS(ferry_release(self), FERRY_ERR_INVALID, "needs no release");
	OK(ferry_release(region));
	FAILS(ferry_region_key(region, &key), FERRY_ERR_INVALID, "released");
	FAILS(ferry_release(region), FERRY_ERR_INVALID, "released");
	ferry_pending pending = {.handle = 7};
	FAILS(ferry_flush(region, &pending), FERRY_ERR_INVALID, "released");
	HOLDS(pending.handle == 0 && pending.status == FERRY_ERR_INVALID);
}

static void bad_arguments(void) {
	ferry_region region;
	ferry_list list;
	char byte;
	int order;
	FAILS(ferry_agent_new(NULL, NULL), FERRY_ERR_INVALID, "agent is null");
	FAILS(ferry_register(agent, NULL, 8, NULL, &region), FERRY_ERR_INVALID, "memory is null");
	FAILS(ferry_register(agent, &byte, -1, NULL, &region), FERRY_ERR_LIMIT, "-1");
	FAILS(ferry_register(agent, &byte, 1, &(ferry_region_options){.flags = 1 << 20}, &region), FERRY_ERR_INVALID, "flags");
	FAILS(ferry_register(agent, &byte, 1, &(ferry_region_options){.reserved[7] = 1}, &region), FERRY_ERR_INVALID, "reserved");
	FAILS(ferry_key_compare(&(ferry_key){.length = 255}, &(ferry_key){0}, &order), FERRY_ERR_INVALID, "key");
	FAILS(ferry_list_new(NULL, 0, &(ferry_span){.length = 1}, 1, &list), FERRY_ERR_OUT_OF_RANGE, "key number 0");
	FAILS(ferry_list_new(NULL, 0, (ferry_span *)0x10000, 1, &list), FERRY_ERR_INVALID, "no such memory");
	FAILS(ferry_file_from_descriptor(agent, -1, NULL, &region), FERRY_ERR_INVALID, "descriptor -1");
}

static void misplaced_flags(void) {
	ferry_region region;
	ferry_cost *costs;
	size_t count;
	void *memory;
	FAILS(ferry_alloc(agent, 8, &(ferry_region_options){.flags = FERRY_PINNED}, &region, &memory), FERRY_ERR_INVALID, "flags");
	FAILS(ferry_alloc(agent, 8, &(ferry_region_options){.flags = FERRY_REMOTE_READ}, &region, &memory), FERRY_ERR_INVALID, "flags");
	FAILS(ferry_alloc(agent, 8, &(ferry_region_options){.prot = FERRY_LAZY}, &region, &memory), FERRY_ERR_INVALID, "rights");
	FAILS(ferry_file_open(agent, "new", &(ferry_store_options){.size = 8, .flags = FERRY_SYMMETRIC}, &region), FERRY_ERR_INVALID, "flags");
	FAILS(ferry_file_open(agent, "new", &(ferry_store_options){.region.flags = FERRY_CREATE}, &region), FERRY_ERR_INVALID, "flags");
	HOLDS(access("new", F_OK) != 0);
	FAILS(ferry_costs(0, &(ferry_query){.local.flags = FERRY_LAZY}, &costs, &count), FERRY_ERR_INVALID, "flags");
	FAILS(ferry_send(self, 1, "x", 1, FERRY_CREATE, NULL), FERRY_ERR_INVALID, "flags");
}

static void requests(void) {
	ferry_region region;
	ferry_key key;
	ferry_list list;
	ferry_transfer transfer;
	ferry_peer peer;
	void *memory;
	FAILS(ferry_agent_peer(agent, NULL, &peer), FERRY_ERR_INVALID, "name is null");
	OK(ferry_alloc(agent, 8, NULL, &region, &memory));
	OK(ferry_region_key(region, &key));
	OK(ferry_list_new(&key, 1, &(ferry_span){.length = 8}, 1, &list));
	ferry_request good = {.op = FERRY_READ, .local.list = list, .remote.list = list}, later = good, later_blocks = good;
	later.reserved[0] = later_blocks.remote.reserved[1] = 1;
	FAILS(ferry_transfer_new(self, NULL, &transfer), FERRY_ERR_INVALID, "request is null");
	FAILS(ferry_transfer_new(self, &later, &transfer), FERRY_ERR_INVALID, "reserved");
	FAILS(ferry_transfer_new(self, &later_blocks, &transfer), FERRY_ERR_INVALID, "reserved");
	OK(ferry_transfer_new(self, &good, &transfer));

	/* A program from a later header must find 0 in the fields that this library doesn't know. */
	ferry_estimate estimate;
	ferry_rejection *rejected;
	memset(&estimate, 0xff, sizeof estimate);
	OK(ferry_transfer_estimate(transfer, &estimate, NULL, NULL));
	HOLDS(!strcmp(estimate.route, "self") && estimate.duration_ns > 0 && estimate.reserved[7] == 0);
	FAILS(ferry_transfer_estimate(transfer, &estimate, &rejected, NULL), FERRY_ERR_INVALID, "count is null");
}

static void bad_data(void) {
	ferry_recv_info info;
	char buffer[8];
	FAILS(ferry_send(self, 1, (void *)0x10000, 8, 0, NULL), FERRY_ERR_INVALID, "no such memory");
	OK(ferry_send(self, 1, "x", 1, 0, NULL));
	OK(ferry_recv(agent, 1, FERRY_EXACT, buffer, sizeof buffer, &info, NULL));
}

static void costs_and_routes(void) {
	ferry_cost *costs;
	ferry_reachability *routes;
	size_t count;
	FAILS(ferry_costs(0, NULL, &costs, NULL), FERRY_ERR_INVALID, "count is null");
	FAILS(ferry_costs(agent, NULL, &costs, &count), FERRY_ERR_INVALID, "not that of any peer");
	FAILS(ferry_costs(0, &(ferry_query){.op = 257}, &costs, &count), FERRY_ERR_INVALID, "257");
	FAILS(ferry_costs(0, &(ferry_query){.local.kind = 256}, &costs, &count), FERRY_ERR_INVALID, "256");
	FAILS(ferry_costs(0, &(ferry_query){.local.kind = FERRY_OBJECT_MEMORY + 1}, &costs, &count), FERRY_ERR_INVALID, "Kind");
	FAILS(ferry_costs(0, &(ferry_query){.remote.distance = FERRY_ACROSS_NODES + 1}, &costs, &count), FERRY_ERR_INVALID, "Distance");
	FAILS(ferry_costs(0, &(ferry_query){.remote.flags = 16}, &costs, &count), FERRY_ERR_INVALID, "flags");
	OK(ferry_costs(self, NULL, &costs, &count));
	HOLDS(count > 1 && !strcmp(costs[0].route, "self") && !*costs[0].reason && costs[0].chosen && costs[0].duration_ns > 0);
	HOLDS(strstr(costs[count - 1].reason, "itself"));
	ferry_free(costs);
	OK(ferry_peer_routes(self, &routes, &count, NULL));
	HOLDS(count > 1 && routes[0].reachable && !routes[1].reachable && !strcmp(routes[1].route, "shm/map"));
	ferry_free(routes);
	ferry_rail *rails;
	OK(ferry_peer_rails(self, &rails, &count));
	HOLDS(count == 0);
	ferry_free(rails);
}

static void immediate_or_pending(void) {
	ferry_recv_info info;
	ferry_pending pending;
	char buffer[4];
	OK(ferry_send(self, 5, "abcdef", 6, 0, &pending));
	HOLDS(pending.handle == 0);
	FAILS(ferry_recv(agent, 0, 0, buffer, sizeof buffer, &info, &pending), FERRY_ERR_TRUNCATED, "receive");
	HOLDS(pending.handle == 0 && info.from == self && info.tag == 5 && info.length == 6);

	ferry_events events;
	struct pollfd ready = {.events = POLLIN};
	ferry_handle ended;
	OK(ferry_events_new(&events, &ready.fd));
	HOLDS(ferry_recv(self, 6, FERRY_EXACT, buffer, sizeof buffer, &info, &pending) == FERRY_PENDING);
	OK(ferry_events_add(events, pending.handle));
	HOLDS(ferry_wait(pending.handle, 1000000) == FERRY_PENDING && poll(&ready, 1, 0) == 0);
	OK(ferry_send(self, 6, "gh", 2, FERRY_SYNC, NULL));
	HOLDS(poll(&ready, 1, 10000) == 1 && __atomic_load_n(&pending.status, __ATOMIC_ACQUIRE) == FERRY_OK && info.length == 2);
	OK(ferry_events_next(events, &ended));
	HOLDS(ended == pending.handle && poll(&ready, 1, 0) == 0);
	OK(ferry_cancel(ended));
	OK(ferry_release(ended));

	HOLDS(ferry_recv(agent, 7, FERRY_EXACT, buffer, sizeof buffer, &info, &pending) == FERRY_PENDING);
	OK(ferry_release(pending.handle));
	HOLDS(pending.status == FERRY_ERR_CANCELLED);
}

static void forked(void) {
	int status;
	if (fork() == 0) {
		FAILS(ferry_flush(self, NULL), FERRY_ERR_FORKED, "forked");
		_exit(0);
	}
	HOLDS(wait(&status) > 0 && status == 0);
}

int main(void) {
	char *version;
	OK(ferry_version(&version));
	HOLDS(strstr(version, "ferry ") == version && strstr(version, " go1.") && strstr(version, " linux/"));
	ferry_free(version);
	FAILS(ferry_version(NULL), FERRY_ERR_INVALID, "ferry");

	alarm(60);
	OK(ferry_agent_new(NULL, &agent));
	OK(ferry_agent_self(agent, &self));
	bad_handles();
	bad_arguments();
	misplaced_flags();
	requests();
	bad_data();
	costs_and_routes();
	immediate_or_pending();
	forked();
	OK(ferry_release(agent));
	FAILS(ferry_flush(self, NULL), FERRY_ERR_CLOSED, "closed");
	puts("ok");
}
