import array
import ctypes
import gc
import mmap
import pickle
import time
import weakref

import numpy as np
import pytest

import ferry
from ferry import Span
from support import noise


@pytest.fixture
def agent():
    with ferry.Agent() as agent:
        yield agent


@pytest.mark.parametrize(
    "make",
    [
        lambda: bytearray(64),
        lambda: array.array("d", [0] * 8),
        lambda: mmap.mmap(-1, 64),
        lambda: memoryview(bytearray(100))[7:71],
        lambda: np.zeros((4, 8), np.float16),
        lambda: (ctypes.c_void_p * 8)(),
    ],
)
def test_any_buffer_can_be_registered(agent, make):
    buffer, source = make(), noise(64).tobytes()
    agent.self.read(agent.register(buffer), agent.register(source))
    assert memoryview(buffer).tobytes() == source


def test_tensors_are_registered_and_wrap_allocated_memory(agent, torch):
    source, region = torch.arange(100, dtype=torch.bfloat16)[20:], agent.alloc(160)
    agent.self.write(agent.register(source), region)
    assert torch.equal(torch.frombuffer(region.memory, dtype=torch.bfloat16), source)
    for unsuitable, cause in ((source[::2], "contiguous"), (source.to("meta"), "host memory")):
        with pytest.raises(ferry.InvalidError, match=cause):
            agent.register(unsuitable)


def test_unsuitable_buffers_and_options_are_refused(agent):
    for buffer, options, cause in [
        (np.zeros(8)[::2], {}, "contiguous"),
        (np.zeros((2, 4)).T, {}, "contiguous"),
        (np.array([None]), {}, "objects"),
        (b"abc", {"prot": ferry.Prot.ALL}, "read-only"),
        (b"abc", {"name": "a\0b"}, "zero byte"),
        (b"abc", {"huge": "big"}, "huge"),
        (b"abc", {"symmetric": True}, "[Nn]ame"),
    ]:
        with pytest.raises(ferry.InvalidError, match=cause):
            agent.register(buffer, **options)
    with pytest.raises(TypeError, match="nmae"):
        agent.alloc(1, nmae="x")
    with pytest.raises(ferry.OutOfRangeError):
        agent.alloc(2**64 + 8)
    with pytest.raises(ferry.PermissionDeniedError):
        agent.self.write(agent.alloc(3), agent.register(b"abc"))


def test_a_registered_buffer_lives_until_its_region_is_closed(agent):
    buffer = noise(1 << 20)
    alive, region = weakref.ref(buffer), agent.register(buffer)
    del buffer
    gc.collect()
    assert alive() is not None
    region.close()
    region.close()
    assert alive() is None
    with pytest.raises(ferry.StaleError):
        agent.self.read(agent.alloc(1 << 20), region)


def test_a_close_that_nobody_waits_for_lets_go(agent):
    buffer = bytearray(8)
    agent.register(buffer).start_close()
    buffer.extend(b"x")


def test_a_dropped_agent_lets_go_of_its_buffers():
    agent, buffer = ferry.Agent(), noise(100)
    alive = weakref.ref(buffer)
    agent.register(buffer)
    agent.self.read(agent.alloc(1), agent.alloc(1))
    del buffer
    assert alive() is not None
    del agent
    assert alive() is None


def test_a_registered_bytearray_cannot_be_resized(agent):
    buffer = bytearray(8)
    with agent.register(buffer), pytest.raises(BufferError):
        buffer.extend(bytes(1 << 20))
    buffer.extend(b"x")


def test_views_of_allocated_memory_outlive_its_region():
    def mapped():
        with open("/proc/self/maps") as maps:
            return any(line.startswith(f"{address:x}-") and "memfd" in line for line in maps)

    with ferry.Agent() as agent, agent.alloc(1 << 20) as region:
        view = np.frombuffer(region.memory, np.uint8)
        address = view.ctypes.data
    with pytest.raises(ferry.ClosedError):
        region.memory  # noqa: B018
    with pytest.raises(ferry.ClosedError):
        agent.alloc(1)
    view[:] = 7
    assert mapped()
    del view
    assert not mapped()


def test_keys_travel_and_compare(agent):
    keys = [agent.alloc(size, prot=ferry.Prot.READ_ONLY).key for size in range(5)]
    for key in keys:
        assert {ferry.Key(bytes(key)), ferry.Key(f" {key.to_text()}\n"), pickle.loads(pickle.dumps(key))} == {key}
    assert (keys[3].size, keys[3].prot) == (3, ferry.Prot.READ_ONLY)
    assert sorted(keys) == sorted(reversed(keys))
    with ferry.Agent() as other:
        assert other.alloc(8, name="kv", symmetric=True).key == agent.alloc(8, name="kv", symmetric=True).key
    for junk in (b"", b"junk", "junk", bytes(100)):
        with pytest.raises(ferry.InvalidError):
            ferry.Key(junk)


@pytest.mark.parametrize(
    "form", [list, np.array, lambda i: np.array(i, np.int32), lambda i: np.repeat(i, 2).astype(np.uint16)[::2]]
)
def test_scattered_blocks_cross_to_another_process(spawn, route, form):
    far = spawn("import ferry; agent = ferry.Agent('far'); agent.register(noise(1 << 22), name='kv')")
    with ferry.Agent("near") as agent:
        peer, mine = agent.connect(f" {far('agent.ticket')}\n"), agent.alloc(1 << 20)
        remote = ferry.List.from_array([peer.lookup("kv")], np.array([[0, 0, 4096, 4096, 1024]]))
        wanted = np.random.default_rng(1).permutation(1024)[:256]
        peer.prepare(remote)
        transfer = peer.transfer("read", ferry.List([Span(mine.key, 0, 4096, 4096, 256)]), remote.pick(form(wanted.tolist())))
        estimate = transfer.estimate()
        assert estimate.route.startswith(route) and estimate.rejected["shm/map"] and 0 < estimate.margin < estimate.duration < 1
        transfer.run(notify=b"done")
        assert bytes(mine.memory) == noise(1 << 22).reshape(-1, 4096)[wanted].tobytes()
        assert far("(lambda n: (n.peer.name, n.data))(agent.next_notification(5))") == ("near", b"done")
        stats = transfer.stats()
        assert stats.bytes == stats.total == 1 << 20
        assert stats.route.startswith(route)
        assert stats.rejected["shm/map"]
        metrics = agent.metrics()
        (read,) = (traffic for traffic in metrics["traffic"] if traffic["op"] == "read")
        assert (read["bytes"], sum(read["durations"]), metrics["failures"]) == (1 << 20, 1, [])
        assert read["elapsed_seconds"] == pytest.approx(stats.elapsed)


def test_bad_blocks_name_their_cause(agent):
    key = agent.alloc(64).key
    blocks = ferry.List([Span(key, 0, 8, 8, 8), Span(None, 0, 0)])
    agent.self.read(blocks.pick([8]), blocks.pick([8]))
    agent.self.read(blocks.pick([]), ferry.List([]))
    for index in ([9], [-1], [2**32], np.array([2**63], np.uint64)):
        with pytest.raises(ferry.OutOfRangeError, match="block 0"):
            agent.self.read(blocks.pick([0]), blocks.pick(index))
    for index in ([0.5], [True], [[0]], 0):
        with pytest.raises(ferry.InvalidError, match="index"):
            blocks.pick(index)
    with pytest.raises(ferry.OutOfRangeError, match="span 0"):
        ferry.List([Span(key, 60, 8)])
    with pytest.raises(TypeError, match="bytearray"):
        agent.self.read(bytearray(64), key)


def test_atomics(agent, route):
    with ferry.Agent() as owner:
        words = np.array([5, 0], np.uint64)
        key, peer = owner.register(words).key, agent.connect(owner.ticket)
        assert peer.fetch_add(key, 0, -2) == 5
        assert peer.atomic(ferry.AtomicOp.COMPARE_AND_SWAP, key, 0, 9, expected=3) == 3
        assert peer.atomic(ferry.AtomicOp.XOR, key, 8, -1, bits=32) == 0
        assert words.tolist() == [9, 2**32 - 1]
        with pytest.raises(ferry.InvalidError):
            peer.fetch_add(key, 1, 1)
        with pytest.raises(ferry.OutOfRangeError):
            peer.atomic(ferry.AtomicOp.ADD, key, 0, 2**32, bits=32)


def test_files(agent, tmp_path):
    data, back = noise(100_000), agent.alloc(100_000)
    with agent.open_file(tmp_path / "f", size=1 << 30, create=True, durable=True) as region:
        agent.self.write(agent.register(data), Span(region.key, 0, len(data)))
    with open(tmp_path / "f", "rb") as file:
        region = agent.open_file(file)
    agent.self.read(back, region)
    assert bytes(back.memory) == data.tobytes()
    assert ferry.stat_files([tmp_path / "f", tmp_path / "g"]) == [len(data), None]
    with pytest.raises(ferry.NotFoundError, match="absent"):
        agent.open_file(tmp_path / "absent")


def test_objects(agent, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3["endpoint_override"])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3["access_key"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3["secret_key"])
    with ferry.Bucket("s3://shelf/python") as bucket:
        agent.self.write(agent.register(b"weights"), agent.open_object(bucket, "w", size=7))
        back = agent.alloc(7)
        agent.self.read(back, agent.open_object(bucket, "w"))
        assert bytes(back.memory) == b"weights"
        assert bucket.stat(["w", "absent"]) == [7, None]


def test_a_dead_peer_is_an_error(spawn, agent):
    far = spawn("import ferry; agent = ferry.Agent('far')")
    peer = agent.connect(far("agent.ticket"))
    assert agent.peer("far") is peer
    assert peer.error is None
    waiting = peer.start_recv(0, bytearray(1))
    far.kill()
    began = time.monotonic()
    for request in (peer.watch(), waiting):
        with pytest.raises(ferry.PeerLostError, match="far"):
            request.wait(10)
    assert time.monotonic() - began < 2
    assert isinstance(peer.error, ConnectionError)
    assert agent.peer("far") is None


def test_a_wrong_secret_and_a_wrong_setting(agent):
    with ferry.Agent(secret="a") as a, ferry.Agent(secret="b", transports=["TCP", "shm"]) as b, pytest.raises(ferry.AuthError):
        b.connect(a.ticket)
    with pytest.raises(ferry.InvalidError, match="pigeon"):
        ferry.Agent(transports="pigeon")
    with pytest.raises(ferry.InvalidError, match="ticket"):
        agent.connect("junk")
