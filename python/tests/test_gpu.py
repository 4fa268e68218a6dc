"""GPU memory in the package ferry, on the double of NVIDIA's driver."""

import asyncio
import gc
import os
import threading
import time
import types
import weakref

import numpy as np
import pytest

import ferry
from gpu_support import GPU, Stream, TorchStream, as_cuda_tensor, ask, is_allocated
from support import noise, run_python

SIZE = 1 << 16

OWNER = """
import ferry, gpu_support
agent, array = ferry.Agent(), gpu_support.GPU().array(noise(size))
agent.register(array, name="cache")
"""


@pytest.fixture
def agent(gpu):
    with ferry.Agent() as made:
        yield made


def fetch(agent, region):
    data = bytearray(region.key.size)
    agent.self.read(agent.register(data), region)
    return data


@pytest.mark.parametrize(("transports", "route"), [("", "cuda/ipc"), ("tcp", "tcp")])
def test_blocks_move_between_the_gpus_of_two_processes(gpu, spawn, transports, route):
    far, array = spawn(OWNER, size=SIZE), gpu.array(bytes(SIZE))
    with ferry.Agent(transports=transports) as agent:
        peer, mine = agent.connect(far("agent.ticket")), agent.register(array)
        local, remote = (ferry.List([ferry.Span(key, 0, 256, 256, 256)]) for key in (mine.key, peer.lookup("cache")))
        order = np.random.default_rng(0).permutation(256)
        transfer = peer.transfer("read", local, remote.pick(order))
        transfer.run(notify=b"read")
        shuffled = noise(SIZE).reshape(256, 256)[order].tobytes()
        assert (transfer.stats().route, array.tobytes()) == (route, shuffled)
        peer.write(local, remote)
        assert far("agent.next_notification(5).data, array.tobytes()") == (b"read", shuffled)
        host = bytearray(SIZE)
        peer.read(agent.register(host), peer.lookup("cache"))
        assert host == shuffled
    assert ask("cuCtxGetCurrent") == 0


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float32"])
def test_a_view_of_a_tensor_is_registered(gpu, agent, torch, dtype):
    like = torch.zeros(100, dtype=getattr(torch, dtype), requires_grad=dtype == "float32")
    data = noise(like.nbytes).tobytes()
    tensor = as_cuda_tensor(torch, GPU(1).array(data), like)
    region = agent.register(tensor[20:])
    assert (region.device, fetch(agent, region)) == (1, data[20 * like.element_size() :])
    with pytest.raises(ferry.InvalidError, match="contiguous"):
        agent.register(tensor[::2])


@pytest.mark.parametrize(
    ("interface", "size"),
    [
        ({"shape": (4, 8), "typestr": "<f2"}, 64),
        ({"shape": (4, 1, 8), "typestr": "<V2", "strides": (16, 999, 2), "mask": None, "stream": None}, 64),
        ({"shape": (), "typestr": "<i8", "strides": ()}, 8),
        ({"shape": (0, 8), "data": (0, False), "strides": (1, 3), "stream": 1}, 0),
    ],
)
def test_an_interface_gives_the_size(gpu, agent, interface, size):
    assert fetch(agent, agent.register(gpu.array(noise(64), **interface))) == noise(64)[:size].tobytes()


def test_unsuitable_arrays_are_refused(gpu, agent):
    host = noise(64)
    for interface, error, cause in [
        ({"shape": (32,), "strides": (2,)}, ferry.InvalidError, "contiguous"),
        ({"shape": (8, 8), "strides": (1, 8)}, ferry.InvalidError, "contiguous"),
        ({"strides": (-1,)}, ferry.InvalidError, "contiguous"),
        ({"mask": gpu.array(bytes(64))}, ferry.InvalidError, "mask"),
        ({"typestr": "odd"}, ferry.InvalidError, "malformed"),
        ({"data": None}, ferry.InvalidError, "malformed"),
        ({"shape": (-1,)}, ferry.InvalidError, "negative"),
        ({"shape": (1 << 20,)}, ferry.OutOfRangeError, "allocation has 576 left"),
        ({"data": (host.ctypes.data, False)}, ferry.InvalidError, "no GPU's memory"),
    ]:
        with pytest.raises(error, match=cause):
            agent.register(gpu.array(host, **interface))


def test_a_read_only_array_is_not_written(gpu, agent):
    array = gpu.array(b"abc")
    array.__cuda_array_interface__["data"] = array.address, True
    with pytest.raises(ferry.InvalidError, match="read-only"):
        agent.register(array, prot=ferry.Prot.ALL)
    region = agent.register(array)
    with pytest.raises(ferry.PermissionDeniedError):
        agent.self.write(agent.register(b"xyz"), region)
    assert fetch(agent, region) == b"abc"


def test_an_array_lives_while_it_is_registered(gpu, agent):
    array = gpu.array(b"abc")
    region, alive = agent.register(array), weakref.ref(array)
    del array
    gc.collect()
    assert alive()
    region.close()
    assert not alive()


@pytest.mark.parametrize("default", [False, True])
def test_registering_waits_for_the_stream_of_the_interface(gpu, agent, default):
    agent.alloc(1, device=1)  # so that a default stream could be either GPU's
    stream = 1 if default else gpu.stream()
    array = gpu.array(bytes(64), stream=stream)
    registering = threading.Thread(target=agent.register, args=[array], kwargs={"name": "late"})
    with gpu.filling_late(array, 7, stream):
        registering.start()
        registering.join(0.1)
        assert registering.is_alive()
        with pytest.raises(ferry.NotFoundError):
            agent.self.lookup("late")
    registering.join()
    assert agent.self.lookup("late").size == 64
    assert array.tobytes() == b"\7" * 64


def test_messages_refuse_gpu_memory(gpu, agent, torch):
    array, peer = gpu.array(bytes(8)), agent.self
    for buffer in array, as_cuda_tensor(torch, array, torch.zeros(2)), agent.alloc(8, device=0):
        for use, args in (peer.notify, ()), (peer.send, (1,)), (peer.recv, (1,)), (agent.try_recv, (1,)):
            with pytest.raises(ferry.InvalidError, match="on a GPU, and messages take host memory"):
                use(*args, buffer)


def test_alloc_takes_each_name_of_a_device(agent, torch):
    names = 1, np.int64(1), "cuda:1", torch.device("cuda", 1), "cuda", torch.device("cuda"), "cpu", torch.device("cpu"), None
    assert [agent.alloc(8, device=name).device for name in names] == [1, 1, 1, 1, 0, 0, None, None, None]
    for options, error, cause in [
        ({"device": "tpu:0"}, ferry.InvalidError, "tpu:0"),
        ({"device": 2}, ferry.InvalidError, "CUDA_ERROR_INVALID_DEVICE"),
        ({"device": -1}, ferry.InvalidError, "no GPU -1"),
        ({"device": 1 << 32}, ferry.OutOfRangeError, "32 bits"),
        ({"device": 0, "lazy": True}, ferry.InvalidError, "host's memory"),
        ({"device": 0, "size": 1 << 40}, ferry.LimitError, "CUDA_ERROR_OUT_OF_MEMORY"),
    ]:
        with pytest.raises(error, match=cause):
            agent.alloc(**{"size": 8, **options})


@pytest.mark.parametrize("closed", ["region", "agent"])
def test_wrapped_memory_lasts_as_long_as_the_region_object(gpu, agent, closed):
    region = agent.alloc(64, device=0)
    interface = region.__cuda_array_interface__
    address = interface["data"][0]
    assert interface == {"version": 3, "shape": (64,), "typestr": "|u1", "data": (address, False), "stream": None}
    assert gpu.download(address, 64) == bytes(64)
    agent.self.write(agent.register(noise(64)), region)
    (region if closed == "region" else agent).close()
    assert gpu.download(address, 64) == noise(64).tobytes()
    with pytest.raises(ferry.ClosedError):
        region.__cuda_array_interface__  # noqa: B018
    del region
    assert not is_allocated(address)


def test_memory_that_was_never_wrapped_is_freed_by_close(agent):
    def allocations():
        with open("/proc/self/maps") as maps:
            return maps.read().count("ferry-cuda-double")

    region = agent.alloc(64, device=0)
    gc.collect()
    before = allocations()
    region.close()
    assert allocations() == before - 1


def test_each_kind_of_region_is_wrapped_in_its_own_way(gpu, agent):
    for region in agent.alloc(8), agent.register(gpu.array(bytes(8))):
        assert not hasattr(region, "__cuda_array_interface__")
    assert agent.alloc(0, device=0).__cuda_array_interface__["data"] == (0, False)
    with pytest.raises(ferry.InvalidError, match="on a GPU"):
        agent.alloc(8, device=0).memory  # noqa: B018


@pytest.mark.parametrize("form", ["protocol", "torch stream", "old torch stream", "event", "default", "another GPU's default"])
def test_a_run_waits_for_gpu_work_and_its_caller_does_not(gpu, agent, form):
    array, host = gpu.array(bytes(SIZE)), bytearray(SIZE)
    transfer = agent.self.transfer("write", agent.register(array), agent.register(host))
    worker = GPU(1) if form.startswith("another") else gpu
    stream = 0 if "default" in form else gpu.stream()
    with worker.filling_late(array, 7, stream):
        after = {
            "protocol": Stream(stream),
            "old torch stream": types.SimpleNamespace(cuda_stream=stream),
            "event": TorchStream(worker, stream).record_event(),
            "default": Stream(1),
        }.get(form, TorchStream(worker, stream))
        request = transfer.post(notify=b"filled", after=after)
        time.sleep(0.03)
        assert not request.done()
        assert agent.try_notification() is None
    request.wait(10)
    assert (host, agent.next_notification(10).data) == (b"\7" * SIZE, b"filled")


def test_each_way_to_run_takes_after_and_can_be_ended_meanwhile(gpu, agent):
    array, host, stream, peer = gpu.array(b"old"), bytearray(3), gpu.stream(), agent.self
    source, target, after = agent.register(array), agent.register(host), Stream(stream)

    async def give_up(request):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(request, 0.02)

    async def finish(request):
        await request

    with gpu.filling_late(array, ord("n"), stream):
        for run, sides in (peer.read, (target, source)), (peer.write, (source, target)):
            with pytest.raises(ferry.DeadlineError):
                run(*sides, timeout=0.02, after=after)
        with pytest.raises(ferry.DeadlineError):
            peer.transfer("read", target, source).run(timeout=0.02, after=after)
        asyncio.run(give_up(peer.start_write(source, target, after=after)))
        assert host == bytes(3)
        request = peer.start_read(target, source, after=after)
    asyncio.run(finish(request))
    assert host == b"nnn"


def test_a_run_between_host_buffers_waits_for_a_stream_too(gpu, agent):
    host, stream = bytearray(3), gpu.stream()
    with gpu.filling_late(gpu.array(b"old"), 1, stream):
        request = agent.self.start_write(agent.register(b"abc"), agent.register(host), after=Stream(stream))
        time.sleep(0.03)
        assert not request.done()
    request.wait(10)
    assert host == b"abc"


def test_what_cannot_be_waited_for_is_refused(gpu, agent):
    region, destroyed = agent.alloc(8, device=0), gpu.stream()
    gpu.call("cuStreamDestroy_v2", destroyed)
    transfer = agent.self.transfer("read", agent.alloc(8), region)
    for after, error, cause in [
        (0, TypeError, "__cuda_stream__"),
        (types.SimpleNamespace(cuda_event=0), ferry.InvalidError, "never been recorded"),
        (Stream(1, version=1), ferry.InvalidError, "version 1"),
        (Stream(destroyed), ferry.InvalidError, "CUDA_ERROR_INVALID_HANDLE"),
    ]:
        with pytest.raises(error, match=cause):
            transfer.post(after=after)
    transfer.run()


def test_a_stuck_gpu_holds_up_no_close_for_good(gpu):
    with ferry.Agent(peer_timeout=0.2) as agent:
        region, began = agent.alloc(8, device=0), time.monotonic()
        with gpu.filling_late(gpu.array(bytes(8)), 1, gpu.stream()):
            region.close()
        assert time.monotonic() - began < 2


STUCK_AT_EXIT = """
import ctypes, time, ferry, gpu_support
agent, gpu = ferry.Agent(), gpu_support.GPU()
array, stream, region = gpu.array(bytes(8)), gpu.stream(), agent.alloc(8, device=0)
source, stuck = agent.register(array), gpu.filling_late(array, 1, stream)
stuck.__enter__()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(stuck))
agent.self.start_read(region, source, after=gpu_support.Stream(stream))
print(time.monotonic())
"""


def test_a_stuck_gpu_holds_up_no_exit(gpu):
    began = float(run_python(STUCK_AT_EXIT).stdout)
    assert time.monotonic() - began < 2


HOST_THEN_GPU = """
import sys, numpy, ferry, ferry.nixl
agent, compatible, pool = ferry.Agent(), ferry.nixl.nixl_agent("a"), numpy.zeros(1 << 20, "u1")
agent.self.write(agent.register(b"abc"), agent.alloc(3))
compatible.register_memory([(pool.ctypes.data, len(pool), 0, "")], "DRAM")
assert "libcuda" not in open("/proc/self/maps").read() and "torch" not in sys.modules
for attempt in lambda: agent.alloc(8, device=0), lambda: compatible.register_memory([(1 << 40, 8, 0, "")], "VRAM"):
    try:
        attempt()
    except (ferry.UnreachableError, ferry.nixl.nixlBackendError) as error:
        print(error)
"""


def test_without_a_device_only_gpu_memory_fails(gpu):
    said = run_python(HOST_THEN_GPU, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}).stdout
    assert said.count("CUDA_ERROR_NO_DEVICE") == 2


def test_without_a_driver_only_gpu_memory_fails(tmp_path, monkeypatch):
    (tmp_path / "libcuda.so.1").touch()  # hides a real one
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), os.pathsep if os.environ.get("LD_LIBRARY_PATH") else None)
    said = run_python(HOST_THEN_GPU).stdout
    assert said.count("NVIDIA's driver can't be loaded") == 2
    assert "libcuda.so.1" in said
