/* ferry.h's calls for GPUs, on the double of NVIDIA's driver. */
#include <cuda.h>
#include <unistd.h>

#include "checks.h"

#define CU(call) HOLDS((call) == CUDA_SUCCESS)

enum { SIZE = 4096 };

static ferry_agent agent;
static ferry_peer self;

static ferry_transfer new_write(ferry_region from, ferry_region to) {
	ferry_region regions[] = {from, to};
	ferry_blocks sides[2] = {0};
	ferry_transfer transfer;
	for (int i = 0; i < 2; i++) {
		ferry_key key;
		OK(ferry_region_key(regions[i], &key));
		OK(ferry_list_new(&key, 1, &(ferry_span){.length = SIZE}, 1, &sides[i].list));
	}
	OK(ferry_transfer_new(self, &(ferry_request){.op = FERRY_WRITE, .local = sides[0], .remote = sides[1]}, &transfer));
	return transfer;
}

static void after_a_stream_and_an_event(void) {
	CUdeviceptr block;
	CUstream stream;
	CUevent event;
	uint32_t *gate;
	CU(cuMemAlloc(&block, 2 * SIZE));
	CU(cuMemHostAlloc((void **)&gate, sizeof *gate, CU_MEMHOSTALLOC_PORTABLE));
	CU(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
	CU(cuEventCreate(&event, 0));

	ferry_region source, target;
	void *memory, *found;
	int device;
	OK(ferry_register_gpu(agent, (void *)(block + 100), SIZE, NULL, &source));
	OK(ferry_region_gpu(source, &found, &device));
	HOLDS(found == (void *)(block + 100) && device == 0);
	OK(ferry_alloc_gpu(agent, 1, SIZE, NULL, &target, &memory));
	OK(ferry_region_gpu(target, &found, &device));
	HOLDS(found == memory && device == 1);

	ferry_transfer transfer = new_write(source, target);
	for (int kind = FERRY_CUDA_STREAM; kind <= FERRY_CUDA_EVENT; kind++) {
		ferry_pending pending;
		char arrived[SIZE];
		*gate = 0;
		CU(cuStreamWaitValue32(stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_GEQ));
		CU(cuMemsetD8Async(block + 100, kind, SIZE, stream));
		CU(cuEventRecord(event, stream));
		void *work = kind == FERRY_CUDA_STREAM ? (void *)stream : (void *)event;
		HOLDS(ferry_post_after(transfer, kind, work, NULL, 0, &pending) == FERRY_PENDING);
		HOLDS(ferry_wait(pending.handle, 20000000) == FERRY_PENDING);
		FAILS(ferry_post_after(transfer, kind, work, NULL, 0, NULL), FERRY_ERR_BUSY, "already running");
		__atomic_store_n(gate, 1, __ATOMIC_RELEASE);
		OK(ferry_wait(pending.handle, FERRY_FOREVER));
		OK(ferry_release(pending.handle));
		CU(cuMemcpy((CUdeviceptr)arrived, (CUdeviceptr)memory, SIZE));
		HOLDS(arrived[0] == kind && arrived[SIZE - 1] == kind);
	}
	OK(ferry_post_after(transfer, FERRY_CUDA_STREAM, CU_STREAM_LEGACY, NULL, 0, NULL));
	FAILS(ferry_post_after(transfer, 0, stream, NULL, 0, NULL), FERRY_ERR_INVALID, "neither FERRY_CUDA_STREAM");
	FAILS(ferry_post_after(transfer, FERRY_CUDA_EVENT, NULL, NULL, 0, NULL), FERRY_ERR_INVALID, "event is null");
	FAILS(ferry_post_after(0, FERRY_CUDA_STREAM, stream, NULL, 0, NULL), FERRY_ERR_INVALID, "null");
	OK(ferry_region_revoke(source, NULL));
	FAILS(ferry_region_gpu(source, &found, &device), FERRY_ERR_NOT_FOUND, "revoked");
	OK(ferry_release(source));
	FAILS(ferry_region_gpu(source, &found, &device), FERRY_ERR_INVALID, "released");
	CU(cuMemFree(block));
}

static void mistakes(void) {
	ferry_region host, on_gpu, mistaken;
	void *host_memory, *gpu_memory, *found;
	int device;
	OK(ferry_alloc(agent, SIZE, NULL, &host, &host_memory));
	OK(ferry_alloc_gpu(agent, 0, SIZE, NULL, &on_gpu, &gpu_memory));
	FAILS(ferry_region_gpu(host, &found, &device), FERRY_ERR_NOT_FOUND, "on no GPU");
	FAILS(ferry_region_gpu(on_gpu, &found, NULL), FERRY_ERR_INVALID, "device is null");
	FAILS(ferry_alloc_gpu(agent, 0, SIZE, NULL, &mistaken, NULL), FERRY_ERR_INVALID, "memory is null");
	FAILS(ferry_alloc_gpu(0, 0, SIZE, NULL, &mistaken, &found), FERRY_ERR_INVALID, "null");
	FAILS(ferry_alloc_gpu(agent, 0, -1, NULL, &mistaken, &found), FERRY_ERR_INVALID, "negative");
	FAILS(ferry_register_gpu(agent, NULL, SIZE, NULL, &mistaken), FERRY_ERR_INVALID, "no GPU's memory");
	FAILS(ferry_register_gpu(agent, host_memory, SIZE, NULL, &mistaken), FERRY_ERR_INVALID, "no GPU's memory");
	FAILS(ferry_send(self, 1, gpu_memory, SIZE, 0, NULL), FERRY_ERR_INVALID, "no such memory");
	OK(ferry_register(agent, gpu_memory, SIZE, NULL, &mistaken));
	FAILS(ferry_post(new_write(mistaken, host), NULL, 0, NULL), FERRY_ERR_OUT_OF_RANGE, "memory fault");
}

int main(void) {
	CUcontext context, current;
	alarm(60);
	CU(cuInit(0));
	CU(cuDevicePrimaryCtxRetain(&context, 0));
	CU(cuCtxPushCurrent(context));
	OK(ferry_agent_new(NULL, &agent));
	OK(ferry_agent_self(agent, &self));
	after_a_stream_and_an_event();
	mistakes();
	OK(ferry_release(agent));
	CU(cuCtxGetCurrent(&current));
	HOLDS(current == context);
	puts("ok");
}
