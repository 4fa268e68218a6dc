/*
 * ferry moves bytes between the memory, GPUs and storage of processes. This is all of its C interface.
 * docs/guide.md has the concepts and the promises, and docs/c.md says how to build and link.
 *
 * Every function may be called from any thread, but not from a signal handler. In a child that was
 * forked after the library was loaded, each fails with FERRY_ERR_FORKED. Text is UTF-8 and ends in a
 * zero byte. Outputs are set only on success, unless a function says otherwise.
 *
 * No struct ever changes its size: new fields take the place of reserved ones, and 0 keeps the old meaning.
 * So zero a struct before filling it in. Flags and reserved fields that this library doesn't know are
 * FERRY_ERR_INVALID. No two flags or rights share a bit, so one in the wrong place is refused too.
 * Later versions may add statuses, so take any negative one for an error.
 */
#ifndef FERRY_H
#define FERRY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses ---- */

/* What nearly every function returns. */
typedef int32_t ferry_status;

/* The errors are those of Go, and three more. */
enum {
	FERRY_OK = 0,
	FERRY_PENDING = 1,           /* the operation goes on */
	FERRY_ERR_INVALID = -1,      /* a malformed argument; a null, released or wrong kind of handle */
	FERRY_ERR_OUT_OF_RANGE = -2, /* a block outside its region, or a bad index */
	FERRY_ERR_PERMISSION = -3,   /* forbidden by a region's rights, a file's mode or a server */
	FERRY_ERR_NOT_FOUND = -4,    /* an unknown name, file or object */
	FERRY_ERR_STALE = -5,        /* a key that its owner does not hold */
	FERRY_ERR_BUSY = -6,         /* a transfer that is running, or memory that is in use */
	FERRY_ERR_PEER_LOST = -7,    /* a peer that ended, closed the session, or stayed silent too long */
	FERRY_ERR_UNREACHABLE = -8,  /* no allowed route leads there */
	FERRY_ERR_AUTH = -9,         /* a secret that the two agents do not share */
	FERRY_ERR_CLOSED = -10,      /* an agent or peer that this side has closed */
	FERRY_ERR_LIMIT = -11,       /* a size past ferry's limits, or a resource that has run out */
	FERRY_ERR_TRUNCATED = -12,   /* a message longer than its buffer */
	FERRY_ERR_WOULD_BLOCK = -13, /* from a call that does not wait, when it would have to */
	FERRY_ERR_CANCELLED = -14,   /* by ferry_cancel or ferry_release */
	FERRY_ERR_FORKED = -15,      /* any call in a forked child */
	FERRY_ERR_OTHER = -16        /* such as a disk's error, or a fault in ferry itself */
};

/* Describes the last error that a function returned on this thread. It is valid until the next. */
const char *ferry_error_message(void);

/* Frees text or data that ferry has returned. */
void ferry_free(void *memory);

/* Gives the library's version as `ferry version` prints it, without the newline, for ferry_free. */
ferry_status ferry_version(char **text);

/* ---- Handles ---- */

/* A handle is never 0, and never used twice. */
typedef uint64_t ferry_handle;

/* Its kinds. Each function checks that it has been given the right one. */
typedef ferry_handle ferry_agent, ferry_peer, ferry_region, ferry_list, ferry_transfer, ferry_bucket, ferry_events;

/*
 * Frees a handle of any kind but a peer's, in any order. It first closes an agent, a region or a
 * bucket, and cancels a pending operation. An agent or a region whose memory a stopped peer holds for longer
 * than the peer timeout gives FERRY_ERR_BUSY, and keeps its handle.
 */
ferry_status ferry_release(ferry_handle handle);

/* ---- Waiting ---- */

/*
 * Each function that can wait for a peer or a server takes a ferry_pending last, but for ferry_release.
 * With NULL it returns when the operation has ended. Otherwise it does not wait, and either
 *   - returns the outcome, with the outputs set and a handle of 0, or
 *   - returns FERRY_PENDING, with a handle that must be released. The struct, the outputs and the
 *     data buffer are then ferry's until the operation has ended. Other arguments have been copied.
 * Pending sends keep their order, and so do notifications. Transfers and atomics don't.
 */
typedef struct ferry_pending {
	ferry_handle handle;
	/* FERRY_PENDING, and then the outcome. Poll it with __atomic_load_n and __ATOMIC_ACQUIRE. */
	ferry_status status;
	uint64_t reserved[2]; /* ferry's own, so this struct needs no zeroing */
} ferry_pending;

/* No timeout. */
#define FERRY_FOREVER (-1)

/* Returns the outcome of an operation, or FERRY_PENDING after the timeout. */
ferry_status ferry_wait(ferry_handle pending, int64_t timeout_ns);

/* Ends an operation, and returns its outcome: FERRY_ERR_CANCELLED, unless it had ended otherwise. */
ferry_status ferry_cancel(ferry_handle pending);

/* Makes a queue of ended operations. Its descriptor is readable while it has any. Poll that, and neither read nor close it. */
ferry_status ferry_events_new(ferry_events *events, int *descriptor);

/* Puts an operation into the queue once it has ended. */
ferry_status ferry_events_add(ferry_events events, ferry_handle pending);

/* Takes an operation from the queue, or gives FERRY_ERR_WOULD_BLOCK. */
ferry_status ferry_events_next(ferry_events events, ferry_handle *pending);

/* ---- Agents and peers ---- */

/* A setting that is NULL or 0 comes from its variable, and otherwise has the default of Go's Config. */
typedef struct ferry_config {
	const char *name;        /* what peers call the agent; it has no variable */
	const char *listen;      /* FERRY_LISTEN, such as ":7400"; by default this host only */
	const char *secret;      /* FERRY_SECRET */
	const char *transports;  /* FERRY_TRANSPORTS, such as "shm,tcp" */
	const char *log;         /* FERRY_LOG: "debug", "info", "warn" or "error", to standard error */
	const char *metrics;     /* FERRY_METRICS: an address at which Prometheus can scrape /metrics */
	int64_t peer_timeout_ns; /* FERRY_PEER_TIMEOUT */
	int64_t copy_threads;    /* FERRY_COPY_THREADS */
	/* Those of Go's rdma.Options: FERRY_RDMA_DEVICES, such as "mlx5_0,mlx5_1:1", FERRY_RDMA_GID and so on. */
	const char *rdma_devices;
	const char *rdma_gid;
	int64_t rdma_lid;
	int64_t rdma_mtu;
	int64_t rdma_traffic_class;
	int64_t rdma_service_level;
	const char *interfaces; /* FERRY_INTERFACES, such as "eth0,ib*" or "^docker0" */
	const char *advertise;  /* FERRY_ADVERTISE: what peers should dial, such as "node7.example:31400" */
	const char *socket_dir; /* FERRY_SOCKET_DIR: a folder shared with containers on this host */
	int64_t encrypt;        /* FERRY_ENCRYPT: 1 demands TLS, bound to the secret */
	int64_t checksums;      /* FERRY_CHECKSUMS: 1 demands them on TCP */
	/* PEM files, which together demand TLS with certificates: FERRY_TLS_CERT, FERRY_TLS_KEY and FERRY_TLS_CA. */
	const char *tls_cert;
	const char *tls_key;
	const char *tls_ca;
	uint64_t reserved[16];
} ferry_config;

/* Starts an agent, which owns regions and talks to peers. config may be NULL. */
ferry_status ferry_agent_new(const ferry_config *config, ferry_agent *agent);

/* Ends the agent's operations and revokes its regions. Cancelling ends only the wait. */
ferry_status ferry_agent_close(ferry_agent agent, ferry_pending *pending);

/* Gives what others connect with, for ferry_free. It holds the secret if the agent made that up. */
ferry_status ferry_agent_ticket(ferry_agent agent, char **ticket);

/* Gives the agent's counters as JSON, for ferry_free. docs/c.md lists the keys, and later versions may add some. */
ferry_status ferry_agent_metrics(ferry_agent agent, char **json);

/* Gives the name, for ferry_free. */
ferry_status ferry_name(ferry_handle agent_or_peer, char **name);

/*
 * Gives the session with the agent at a ticket or, with a shared secret, at a host:port.
 * A session has one handle, whichever call gives it, and that needs no release. From a minute after
 * the session's end, once no unread message or operation refers to it, any use may give FERRY_ERR_PEER_LOST.
 */
ferry_status ferry_connect(ferry_agent agent, const char *ticket_or_host_port, ferry_peer *peer, ferry_pending *pending);

/* Finds the newest live peer of a name, whichever side dialled, or gives FERRY_ERR_NOT_FOUND. */
ferry_status ferry_agent_peer(ferry_agent agent, const char *name, ferry_peer *peer);

/* Gives the agent as its own peer, for local copies and storage. */
ferry_status ferry_agent_self(ferry_agent agent, ferry_peer *peer);

/* Is FERRY_OK while the session lives, and then says why it ended. */
ferry_status ferry_peer_error(ferry_peer peer);

/* Ends with the session, and with its error. */
ferry_status ferry_peer_watch(ferry_peer peer, ferry_pending *pending);

/* Sends what is queued, fails the pending operations and ends the session. Cancelling ends only the wait. */
ferry_status ferry_peer_close(ferry_peer peer, ferry_pending *pending);

/* Ends once every earlier WRITE has landed or never will, and every earlier message is queued at the peer. */
ferry_status ferry_flush(ferry_peer peer, ferry_pending *pending);

/* ---- Keys ---- */

/*
 * Names a region, and gives the right to reach it. The first length bytes are the form that Go and Python
 * store and send. All zeros name no region.
 */
typedef struct ferry_key {
	uint8_t length;
	uint8_t bytes[63];
} ferry_key;

/* Rights. The local ones govern a region's use as a transfer's local side. */
enum { FERRY_LOCAL_READ = 1, FERRY_LOCAL_WRITE = 2, FERRY_REMOTE_READ = 4, FERRY_REMOTE_WRITE = 8 };

/* Gives the size and the rights of the key's region. */
ferry_status ferry_key_describe(const ferry_key *key, int64_t *size, uint32_t *prot);

/* Gives -1, 0 or 1, in a total order. Keys that give 0 are interchangeable. */
ferry_status ferry_key_compare(const ferry_key *a, const ferry_key *b, int *order);

/* Gives the key as one word, for ferry_free. */
ferry_status ferry_key_to_text(const ferry_key *key, char **text);

/* Reads such a word, from any of ferry's languages. */
ferry_status ferry_key_from_text(const char *text, ferry_key *key);

/* Gives the key of a peer's named region. */
ferry_status ferry_lookup(ferry_peer peer, const char *name, ferry_key *key, ferry_pending *pending);

/* ---- Regions ---- */

/* The flags of ferry_region_options. docs/memory.md has their combinations. */
enum {
	FERRY_SYMMETRIC = 1 << 8,    /* the key follows from the name, size and rights, so it is equal on every agent */
	FERRY_FIXED = 1 << 9,        /* exactly at the address, which is otherwise a hint */
	FERRY_LAZY = 1 << 10,        /* pages come at first use, as with ferry_register by default */
	FERRY_PREFAULT = 1 << 11,    /* or all at once, as with ferry_alloc */
	FERRY_LOCK = 1 << 12,        /* they stay in RAM */
	FERRY_HUGE_NEVER = 1 << 13,  /* ferry_alloc takes small pages */
	FERRY_HUGE_REQUIRE = 1 << 14 /* huge ones, or FERRY_ERR_LIMIT */
};

/* Wherever options are taken, NULL means the defaults. */
typedef struct ferry_region_options {
	const char *name; /* publishes the key, for ferry_lookup */
	void *address;    /* where ferry_alloc should put the memory */
	uint32_t prot;    /* 0 means all four rights */
	uint32_t flags;
	uint64_t reserved[8];
} ferry_region_options;

/* Makes zeroed memory that peers on this host can map, which is the fastest. Only ferry_release unmaps it. */
ferry_status ferry_alloc(ferry_agent agent, int64_t size, const ferry_region_options *options, ferry_region *region, void **memory);

/*
 * Makes a region of the caller's memory. That must stay valid until the region has been revoked or released,
 * or its agent closed, with FERRY_OK.
 */
ferry_status ferry_register(ferry_agent agent, void *memory, int64_t size, const ferry_region_options *options, ferry_region *region);

/* Gives the region's key, for lists and for peers. */
ferry_status ferry_region_key(ferry_region region, ferry_key *key);

/*
 * Ends the operations on a region. After FERRY_OK nothing touches its memory. If a stopped peer holds it
 * past the peer timeout the outcome is FERRY_ERR_BUSY: call it again later. Cancelling ends only the wait.
 */
ferry_status ferry_region_revoke(ferry_region region, ferry_pending *pending);

/* ---- Storage ---- */

/* The flags of ferry_store_options. The last is for objects, and the others are for files. */
enum {
	FERRY_CREATE = 1 << 16,      /* makes an empty file if there is none */
	FERRY_DIRECT = 1 << 17,      /* bypasses the page cache */
	FERRY_NO_IO_URING = 1 << 18, /* keeps direct I/O from trying io_uring */
	FERRY_DURABLE = 1 << 19,     /* puts a WRITE on disk before it succeeds */
	FERRY_ANY_LENGTH = 1 << 20   /* lets a WRITE be shorter than the size */
};

/* As in docs/files.md and docs/objects.md. */
typedef struct ferry_store_options {
	ferry_region_options region;
	int64_t size; /* the limit on offsets; 0 means the present size */
	uint32_t flags;
	int32_t depth; /* a run's reads or writes in flight; 0 means 16 */
	uint64_t reserved[8];
} ferry_store_options;

/* Makes a region of a file. */
ferry_status ferry_file_open(ferry_agent agent, const char *path, const ferry_store_options *options, ferry_region *region);

/* Is ferry_file_open for an open file. The region has a copy of the descriptor until it is released. */
ferry_status ferry_file_from_descriptor(ferry_agent agent, int descriptor, const ferry_store_options *options, ferry_region *region);

/* Takes s3://bucket or s3://bucket/prefix, and the usual AWS variables. */
ferry_status ferry_bucket_open(const char *url, ferry_bucket *bucket, ferry_pending *pending);

/* Makes a region of an object. With a size among the options it asks the server nothing. */
ferry_status ferry_object_open(ferry_agent agent, ferry_bucket bucket, const char *key, const ferry_store_options *options,
                               ferry_region *region, ferry_pending *pending);

/* Gives the sizes of a bucket's objects, or of files if bucket is 0. A missing one has -1. After an error they are undefined. */
ferry_status ferry_stat(ferry_bucket bucket, const char *const *names, size_t count, int64_t *sizes, ferry_pending *pending);

/* ---- Transfers ---- */

/* With a stride of 0 one block, and otherwise count blocks whose starts lie stride apart. It will never gain a field. */
typedef struct ferry_span {
	int64_t key; /* an index into the keys; an empty block needs none */
	int64_t offset, length, stride, count;
} ferry_span;

/* Numbers the blocks of the spans, from 0. A list belongs to no agent. */
ferry_status ferry_list_new(const ferry_key *keys, size_t key_count, const ferry_span *spans, size_t span_count, ferry_list *list);

/* Checks that a peer holds a list's keys, and takes the cost of first use off the first transfer. */
ferry_status ferry_prepare(ferry_peer peer, ferry_list list, ferry_pending *pending);

/* A selection from a list: the count blocks whose numbers are at index. */
typedef struct ferry_blocks {
	ferry_list list;
	size_t index_size; /* 4 for int32_t, 8 for int64_t, or 0 for all of the list's blocks */
	const void *index;
	size_t count;
	uint64_t reserved[2];
} ferry_blocks;

/* A READ copies the remote blocks into the local ones, and a WRITE the other way. */
enum { FERRY_READ = 1, FERRY_WRITE = 2 };

/* Describes a transfer. Blocks pair up in order, so their counts and lengths must match. */
typedef struct ferry_request {
	int op;
	ferry_blocks local, remote;
	/*
	 * Demands routes or, after a ^, forbids them: "rdma", "shm,^shm/cma". NULL allows all. If none of them leads
	 * to a region, ferry_transfer_new or the run gives FERRY_ERR_UNREACHABLE, with the reason against each.
	 */
	const char *routes;
	uint64_t reserved[8];
} ferry_request;

/* Checks a request, and copies it with its indices. */
ferry_status ferry_transfer_new(ferry_peer peer, const ferry_request *request, ferry_transfer *transfer);

/*
 * Runs a transfer, one run at a time. Unless it is empty, the peer gets the notification once all the
 * data is applied. Releasing the transfer or its lists doesn't disturb a run.
 */
ferry_status ferry_post(ferry_transfer transfer, const void *notification, size_t length, ferry_pending *pending);

/* Says why some or all of a transfer's blocks don't take a route. */
typedef struct ferry_rejection {
	const char *route, *reason;
	uint64_t reserved[4];
} ferry_rejection;

/* Describes a run. */
typedef struct ferry_stats {
	int64_t bytes, total; /* so many of the total have been applied */
	int64_t elapsed_ns;
	char route[64]; /* such as "shm/map", or several joined by + */
	uint64_t reserved[8];
} ferry_stats;

/* Describes the latest run, also while it goes. Unless rejected is NULL it gets an array of count, for ferry_free. */
ferry_status ferry_transfer_stats(ferry_transfer transfer, ferry_stats *stats, ferry_rejection **rejected, size_t *count);

/* Predicts a run, on an otherwise idle machine. */
typedef struct ferry_estimate {
	int64_t duration_ns, margin_ns; /* the first, give or take the second */
	char route[64];
	uint64_t reserved[8];
} ferry_estimate;

/* Predicts the next run, without asking the peer. rejected and count are as for ferry_transfer_stats. */
ferry_status ferry_transfer_estimate(ferry_transfer transfer, ferry_estimate *estimate, ferry_rejection **rejected, size_t *count);

/* ---- Routes and costs ---- */

/* As in docs/routes.md. Each function gives an array, which one ferry_free frees with its text. No text is NULL. */

/* Says whether a route leads to a peer. */
typedef struct ferry_reachability {
	const char *route;
	const char *reason; /* why it doesn't reach the peer, and what would mend that */
	int reachable;
	uint64_t reserved[4];
} ferry_reachability;

/* Lists every route. One that reaches the peer may still not reach a given region. */
ferry_status ferry_peer_routes(ferry_peer peer, ferry_reachability **routes, size_t *count, ferry_pending *pending);

/* Joins one of this host's NICs to one of a peer's, as in docs/rails.md. */
typedef struct ferry_rail {
	const char *route, *name;
	const char *reason; /* why it isn't up */
	int up;
	double bytes_per_second; /* when it was last busy with large chunks, or 0 */
	int64_t bytes;           /* that this side has moved over it */
	uint64_t reserved[4];
} ferry_rail;

/* Lists the rails to a peer. There are none within a host. */
ferry_status ferry_peer_rails(ferry_peer peer, ferry_rail **rails, size_t *count);

/* The kinds of ferry_memory. */
enum { FERRY_HOST_MEMORY = 0, FERRY_GPU_MEMORY, FERRY_FILE_MEMORY, FERRY_OBJECT_MEMORY };

/* Its distances, from near to far. */
enum { FERRY_SAME_SWITCH = 1, FERRY_SAME_ROOT, FERRY_SAME_NODE, FERRY_ACROSS_NODES };

/* Its flags. */
enum {
	FERRY_SHAREABLE = 1 << 24, /* from ferry_alloc */
	FERRY_PREPARED = 1 << 25,  /* known to the NIC or GPU, from an earlier transfer or ferry_prepare */
	FERRY_PINNED = 1 << 26,    /* locked for a GPU */
	FERRY_HUGE_PAGES = 1 << 27 /* as those of ferry_alloc usually are */
};

/* One side of a query. All zeros are a plain buffer from ferry_register, at its first use. */
typedef struct ferry_memory {
	uint32_t kind;
	uint32_t distance; /* from what moves it; 0 is priced as FERRY_SAME_NODE */
	uint32_t flags;
	uint64_t reserved[2];
} ferry_memory;

/* A transfer that need not exist. Zeros mean FERRY_READ, one block, and 1 MiB. */
typedef struct ferry_query {
	int op;
	int64_t blocks, block_size;
	ferry_memory local, remote;
	uint64_t reserved[8];
} ferry_query;

/* What a query should take on one route, on an otherwise idle machine. */
typedef struct ferry_cost {
	const char *route;
	const char *reason; /* unless it is empty, why the route can't carry the query; the figures are then 0 */
	/* The duration is the latency, a time for each block, and the bytes at their speed, give or take the margin. */
	int64_t duration_ns, margin_ns, latency_ns, per_block_ns;
	double bytes_per_second;
	int64_t runs; /* the finished transfers that have corrected the figures */
	int chosen;   /* a transfer would take this route */
	uint64_t reserved[4];
} ferry_cost;

/* Prices a query, which may be NULL, on every route: by a peer's links and transfers, or with 0 by the defaults. */
ferry_status ferry_costs(ferry_peer peer, const ferry_query *query, ferry_cost **costs, size_t *count);

/* ---- GPUs ---- */

/*
 * These are experimental: see docs/gpu.md. The first call loads NVIDIA's driver, and without that or a GPU
 * gives FERRY_ERR_UNREACHABLE. None changes the thread's current device or context. Of the options, only the
 * name, the rights and FERRY_SYMMETRIC apply. Messages and notifications take host memory alone.
 */

/*
 * Makes zeroed memory on a GPU, numbered as CUDA does in this process. Only ferry_release frees it. That waits
 * for the GPU's work, and goes on in the background after the peer timeout.
 */
ferry_status ferry_alloc_gpu(ferry_agent agent, int device, int64_t size, const ferry_region_options *options, ferry_region *region,
                             void **memory);

/* Is ferry_register for a device pointer, which may lie anywhere in an allocation of the GPU's primary context. */
ferry_status ferry_register_gpu(ferry_agent agent, void *memory, int64_t size, const ferry_region_options *options, ferry_region *region);

/* Says where a region starts. One that is on no GPU, revoked, or registered with a size of 0 gives FERRY_ERR_NOT_FOUND. */
ferry_status ferry_region_gpu(ferry_region region, void **memory, int *device);

/* What ferry_post_after can wait for. */
enum { FERRY_CUDA_STREAM = 1, FERRY_CUDA_EVENT = 2 };

/*
 * Is ferry_post for a run that touches no memory before work is complete: all that is queued by now on a
 * cudaStream_t or CUstream, or what a cudaEvent_t or CUevent was last recorded behind. Once this has returned,
 * either may be used again or destroyed. A default stream is that of the GPU which the transfer's regions are on.
 */
ferry_status ferry_post_after(ferry_transfer transfer, int kind, void *work, const void *notification, size_t length, ferry_pending *pending);

/* ---- Notifications ---- */

/* What a peer has sent with ferry_notify, or with a run. */
typedef struct ferry_notification {
	ferry_peer from;
	void *data; /* for ferry_free */
	size_t length;
	uint64_t reserved[4];
} ferry_notification;

/* Sends up to 1 MiB, which arrives once and in order. */
ferry_status ferry_notify(ferry_peer peer, const void *data, size_t length, ferry_pending *pending);

/* Takes the next one, from any peer. */
ferry_status ferry_next_notification(ferry_agent agent, ferry_notification *notification, ferry_pending *pending);

/* Gives one that has arrived, or FERRY_ERR_WOULD_BLOCK. */
ferry_status ferry_try_notification(ferry_agent agent, ferry_notification *notification);

/* ---- Tagged messages ---- */

/* The mask that compares all of a tag. A message with the tag s matches when ((s ^ tag) & mask) == 0. */
#define FERRY_EXACT UINT64_MAX

/* Describes a message. */
typedef struct ferry_recv_info {
	ferry_peer from;
	uint64_t tag;
	size_t length; /* as sent */
	uint64_t reserved[4];
} ferry_recv_info;

/* The flags of ferry_send. */
enum { FERRY_SYNC = 1 << 4 /* end only once a receive has taken the message */ };

/*
 * Sends a message, and ends when data may be reused. Flush or close before the process exits. On one host, a message
 * of 4 KiB or more that lies in memory from ferry_alloc which peers may read can give the receiver that region's key.
 */
ferry_status ferry_send(ferry_peer peer, uint64_t tag, const void *data, size_t length, uint32_t flags, ferry_pending *pending);

/*
 * Copies the next matching message into the buffer. An agent receives from any peer. FERRY_ERR_TRUNCATED fills
 * the buffer and sets info too. No other error consumes a message, so a cancelled receive loses none.
 * Whatever the outcome, all of the buffer may have been used as scratch space.
 */
ferry_status ferry_recv(ferry_handle agent_or_peer, uint64_t tag, uint64_t mask, void *buffer, size_t capacity,
                        ferry_recv_info *info, ferry_pending *pending);

/* Is ferry_recv if that needs no wait, and otherwise gives FERRY_ERR_WOULD_BLOCK. */
ferry_status ferry_try_recv(ferry_handle agent_or_peer, uint64_t tag, uint64_t mask, void *buffer, size_t capacity, ferry_recv_info *info);

/* Describes the message that ferry_recv would take, and leaves it. */
ferry_status ferry_probe(ferry_handle agent_or_peer, uint64_t tag, uint64_t mask, ferry_recv_info *info, ferry_pending *pending);

/* ---- Atomics ---- */

/* The operations of ferry_atomic. */
enum {
	FERRY_ATOMIC_ADD = 1,
	FERRY_ATOMIC_AND,
	FERRY_ATOMIC_OR,
	FERRY_ATOMIC_XOR,
	FERRY_ATOMIC_SWAP,
	FERRY_ATOMIC_COMPARE_AND_SWAP
};

/* Changes an aligned word of 32 or 64 bits, and gives what it held. Only FERRY_ATOMIC_COMPARE_AND_SWAP reads expected. */
ferry_status ferry_atomic(ferry_peer peer, int op, int bits, const ferry_key *key, int64_t offset, uint64_t operand, uint64_t expected,
                          uint64_t *old, ferry_pending *pending);

#ifdef __cplusplus
}
#endif

#endif
