/* Saves memory to the file "weights" in the working folder. An object differs only in how it is opened. */
#include <stdio.h>

#include "ferry.h"
#include "must.h"

enum { SIZE = 1 << 20 };

static ferry_list all_of(ferry_region region) {
	ferry_key key;
	ferry_list list;
	must(ferry_region_key(region, &key));
	must(ferry_list_new(&key, 1, &(ferry_span){.length = SIZE}, 1, &list));
	return list;
}

int main(void) {
	const char *path = "weights";
	ferry_agent agent;
	ferry_peer self;
	ferry_region memory, file;
	void *bytes;
	must(ferry_agent_new(NULL, &agent));
	must(ferry_agent_self(agent, &self));
	must(ferry_alloc(agent, SIZE, NULL, &memory, &bytes));
	must(ferry_file_open(agent, path, &(ferry_store_options){.size = SIZE, .flags = FERRY_CREATE | FERRY_DURABLE}, &file));

	ferry_request request = {.op = FERRY_WRITE, .local.list = all_of(memory), .remote.list = all_of(file)};
	ferry_transfer transfer;
	int64_t size;
	must(ferry_transfer_new(self, &request, &transfer));
	must(ferry_post(transfer, NULL, 0, NULL));
	must(ferry_stat(0, &path, 1, &size, NULL));
	printf("%s has %lld bytes\n", path, (long long)size);

	ferry_handle all[] = {transfer, request.local.list, request.remote.list, file, memory, agent};
	for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
		must(ferry_release(all[i]));
	}
}
