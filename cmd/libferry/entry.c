//go:build linux

/* The entry points. Go's threads don't survive a fork, so a child must be turned away before it enters Go. */
#include <pthread.h>

#include "_cgo_export.h"

static int forked;
static pthread_key_t message;

static void note_fork(void) { forked = 1; }

__attribute__((constructor)) static void prepare(void) {
	pthread_key_create(&message, free);
	pthread_atfork(NULL, NULL, note_fork);
}

void goferry_set_message(char *text) {
	free(pthread_getspecific(message));
	pthread_setspecific(message, text);
}

const char *ferry_error_message(void) {
	if (forked) {
		return "ferry: this process was forked after ferry was loaded, and can't use it; start it with exec (in Python, with spawn), or fork earlier";
	}
	const char *text = pthread_getspecific(message);
	return text ? text : "";
}

void ferry_free(void *memory) { free(memory); }

void ferry_private_drop(ferry_handle handle) {
	if (handle != 0) {
		ferry_release(handle);
	}
}

/* The casts drop const, which cgo can't declare. */
#define ENTRY(name, parameters, ...) \
	ferry_status ferry_##name parameters { return forked ? FERRY_ERR_FORKED : goferry_##name(__VA_ARGS__); }

ENTRY(version, (char **text), text)
ENTRY(release, (ferry_handle handle), handle)
ENTRY(wait, (ferry_handle pending, int64_t timeout_ns), pending, timeout_ns)
ENTRY(cancel, (ferry_handle pending), pending)
ENTRY(events_new, (ferry_events *events, int *descriptor), events, descriptor)
ENTRY(events_add, (ferry_events events, ferry_handle pending), events, pending)
ENTRY(events_next, (ferry_events events, ferry_handle *pending), events, pending)
ENTRY(agent_new, (const ferry_config *config, ferry_agent *agent), (void *)config, agent)
ENTRY(agent_close, (ferry_agent agent, ferry_pending *pending), agent, pending)
ENTRY(agent_ticket, (ferry_agent agent, char **ticket), agent, ticket)
ENTRY(agent_metrics, (ferry_agent agent, char **json), agent, json)
ENTRY(name, (ferry_handle agent_or_peer, char **name), agent_or_peer, name)
ENTRY(connect, (ferry_agent agent, const char *ticket_or_host_port, ferry_peer *peer, ferry_pending *pending),
      agent, (void *)ticket_or_host_port, peer, pending)
ENTRY(agent_peer, (ferry_agent agent, const char *name, ferry_peer *peer), agent, (void *)name, peer)
ENTRY(agent_self, (ferry_agent agent, ferry_peer *peer), agent, peer)
ENTRY(peer_error, (ferry_peer peer), peer)
ENTRY(peer_watch, (ferry_peer peer, ferry_pending *pending), peer, pending)
ENTRY(peer_close, (ferry_peer peer, ferry_pending *pending), peer, pending)
ENTRY(flush, (ferry_peer peer, ferry_pending *pending), peer, pending)
ENTRY(key_describe, (const ferry_key *key, int64_t *size, uint32_t *prot), (void *)key, size, prot)
ENTRY(key_compare, (const ferry_key *a, const ferry_key *b, int *order), (void *)a, (void *)b, order)
ENTRY(key_to_text, (const ferry_key *key, char **text), (void *)key, text)
ENTRY(key_from_text, (const char *text, ferry_key *key), (void *)text, key)
ENTRY(lookup, (ferry_peer peer, const char *name, ferry_key *key, ferry_pending *pending), peer, (void *)name, key, pending)
ENTRY(alloc, (ferry_agent agent, int64_t size, const ferry_region_options *options, ferry_region *region, void **memory),
      agent, size, (void *)options, region, memory)
ENTRY(register, (ferry_agent agent, void *memory, int64_t size, const ferry_region_options *options, ferry_region *region),
      agent, memory, size, (void *)options, region)
ENTRY(region_key, (ferry_region region, ferry_key *key), region, key)
ENTRY(region_revoke, (ferry_region region, ferry_pending *pending), region, pending)
ENTRY(file_open, (ferry_agent agent, const char *path, const ferry_store_options *options, ferry_region *region),
      agent, (void *)path, (void *)options, region)
ENTRY(file_from_descriptor, (ferry_agent agent, int descriptor, const ferry_store_options *options, ferry_region *region),
      agent, descriptor, (void *)options, region)
ENTRY(bucket_open, (const char *url, ferry_bucket *bucket, ferry_pending *pending), (void *)url, bucket, pending)
ENTRY(object_open, (ferry_agent agent, ferry_bucket bucket, const char *key, const ferry_store_options *options, ferry_region *region, ferry_pending *pending),
      agent, bucket, (void *)key, (void *)options, region, pending)
ENTRY(stat, (ferry_bucket bucket, const char *const *names, size_t count, int64_t *sizes, ferry_pending *pending),
      bucket, (void *)names, count, sizes, pending)
ENTRY(list_new, (const ferry_key *keys, size_t key_count, const ferry_span *spans, size_t span_count, ferry_list *list),
      (void *)keys, key_count, (void *)spans, span_count, list)
ENTRY(prepare, (ferry_peer peer, ferry_list list, ferry_pending *pending), peer, list, pending)
ENTRY(transfer_new, (ferry_peer peer, const ferry_request *request, ferry_transfer *transfer), peer, (void *)request, transfer)
ENTRY(post, (ferry_transfer transfer, const void *notification, size_t length, ferry_pending *pending),
      transfer, (void *)notification, length, pending)
ENTRY(transfer_stats, (ferry_transfer transfer, ferry_stats *stats, ferry_rejection **rejected, size_t *count), transfer, stats, rejected, count)
ENTRY(transfer_estimate, (ferry_transfer transfer, ferry_estimate *estimate, ferry_rejection **rejected, size_t *count),
      transfer, estimate, rejected, count)
ENTRY(peer_routes, (ferry_peer peer, ferry_reachability **routes, size_t *count, ferry_pending *pending), peer, routes, count, pending)
ENTRY(peer_rails, (ferry_peer peer, ferry_rail **rails, size_t *count), peer, rails, count)
ENTRY(costs, (ferry_peer peer, const ferry_query *query, ferry_cost **costs, size_t *count), peer, (void *)query, costs, count)
ENTRY(alloc_gpu, (ferry_agent agent, int device, int64_t size, const ferry_region_options *options, ferry_region *region, void **memory),
      agent, device, size, (void *)options, region, (uintptr_t *)memory)
ENTRY(register_gpu, (ferry_agent agent, void *memory, int64_t size, const ferry_region_options *options, ferry_region *region),
      agent, (uintptr_t)memory, size, (void *)options, region)
ENTRY(region_gpu, (ferry_region region, void **memory, int *device), region, (uintptr_t *)memory, device)
ENTRY(post_after, (ferry_transfer transfer, int kind, void *work, const void *notification, size_t length, ferry_pending *pending),
      transfer, kind, (uintptr_t)work, (void *)notification, length, pending)
ENTRY(notify, (ferry_peer peer, const void *data, size_t length, ferry_pending *pending), peer, (void *)data, length, pending)
ENTRY(next_notification, (ferry_agent agent, ferry_notification *notification, ferry_pending *pending), agent, notification, pending)
ENTRY(try_notification, (ferry_agent agent, ferry_notification *notification), agent, notification)
ENTRY(send, (ferry_peer peer, uint64_t tag, const void *data, size_t length, uint32_t flags, ferry_pending *pending),
      peer, tag, (void *)data, length, flags, pending)
ENTRY(recv, (ferry_handle agent_or_peer, uint64_t tag, uint64_t mask, void *buffer, size_t capacity, ferry_recv_info *info, ferry_pending *pending),
      agent_or_peer, tag, mask, buffer, capacity, info, pending)
ENTRY(try_recv, (ferry_handle agent_or_peer, uint64_t tag, uint64_t mask, void *buffer, size_t capacity, ferry_recv_info *info),
      agent_or_peer, tag, mask, buffer, capacity, info)
ENTRY(probe, (ferry_handle agent_or_peer, uint64_t tag, uint64_t mask, ferry_recv_info *info, ferry_pending *pending),
      agent_or_peer, tag, mask, info, pending)
ENTRY(atomic, (ferry_peer peer, int op, int bits, const ferry_key *key, int64_t offset, uint64_t operand, uint64_t expected, uint64_t *old, ferry_pending *pending),
      peer, op, bits, (void *)key, offset, operand, expected, old, pending)
ENTRY(private_nixl_new, (const char *name, const char *devices, int32_t *unread, ferry_handle *agent), (void *)name, (void *)devices, unread, agent)
ENTRY(private_nixl_call, (ferry_handle handle, const char *call, char **json), handle, (void *)call, json)
ENTRY(private_nixl_prepare, (ferry_handle agent, const char *name, int kind, const uint64_t *rows, size_t count, size_t width, int warm, ferry_handle *list),
      agent, (void *)name, kind, (void *)rows, count, width, warm, list)
ENTRY(private_nixl_transfer, (int op, const ferry_blocks *local, const ferry_blocks *remote, const void *notification, size_t length, int32_t *status, ferry_handle *transfer),
      op, (void *)local, (void *)remote, (void *)notification, length, status, transfer)
ENTRY(private_nixl_post, (ferry_handle transfer, const void *notification, size_t length), transfer, (void *)notification, length)
