import asyncio
import os
import signal
import threading
import time
import urllib.request

import pytest

import ferry
from support import eventually, free_ports, noise, run_python


@pytest.fixture
def pair(route):
    with ferry.Agent("a") as a, ferry.Agent("b") as b:
        yield a.connect(b.ticket), b


def test_a_message_that_is_there_is_received_at_once(pair):
    peer, b = pair
    buffer = bytearray(4)
    assert b.try_recv(1, buffer) is None
    peer.send(0x11, b"one")
    peer.send(0x12, b"too long")
    peer.flush()
    assert b.probe(0x12).length == 8
    pending = b.start_recv(0x10, buffer, mask=~0xF)
    assert pending.done()
    assert pending.wait() == ferry.RecvInfo(b.peer("a"), 0x11, 3)
    assert buffer == b"one\0"
    with pytest.raises(ferry.TruncatedError) as caught:
        b.recv(0x12, buffer)
    assert (caught.value.info.length, buffer) == (8, b"too ")
    peer.send(0x13, b"longer still")
    peer.flush()
    with pytest.raises(ferry.TruncatedError) as caught:
        b.try_recv(0x13, buffer)
    assert (caught.value.info, buffer) == (ferry.RecvInfo(b.peer("a"), 0x13, 12), b"long")


def test_a_message_that_is_not_there_is_pending(pair):
    peer, b = pair
    buffer = bytearray(1 << 20)
    pending = b.start_recv(1, buffer)
    assert isinstance(pending, ferry.Pending)
    assert not pending.done()
    peer.send(1, noise(1 << 20), sync=True)
    assert pending.wait().length == 1 << 20
    assert not pending.cancel()
    assert buffer == noise(1 << 20).tobytes()


def test_a_timeout_cancels_and_loses_nothing(pair):
    peer, b = pair
    first, second = bytearray(1), bytearray(1)
    with pytest.raises(TimeoutError, match=r"receive: not done in 0\.01 s"):
        b.recv(1, first, timeout=0.01)
    pending = b.start_recv(1, first)
    assert pending.cancel()
    with pytest.raises(ferry.CancelledError):
        pending.wait()
    peer.send(1, b"x")
    b.recv(1, second)
    assert (first, second) == (b"\0", b"x")


def test_a_dropped_operation_keeps_its_data(pair):
    peer, b = pair
    for seed in range(10):
        peer.start_send(1, noise(1 << 20, seed))
    buffer = bytearray(1 << 20)
    for seed in range(10):
        b.recv(1, buffer)
        assert buffer == noise(1 << 20, seed).tobytes()


def test_a_wait_releases_the_gil(pair):
    peer, b = pair
    threading.Timer(0.05, peer.notify, [b""]).start()
    assert b.next_notification(timeout=10) == ferry.Notification(b.peer("a"), b"")
    assert b.try_notification() is None


def test_ctrl_c_ends_a_wait(pair):
    peer, b = pair
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    buffer = bytearray(1)
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        b.recv(1, buffer)
    assert time.monotonic() - began < 2
    peer.send(1, b"x")
    assert b.recv(1, bytearray(1), timeout=10).length == 1


def test_await(pair):
    peer, b = pair

    async def receive(tag):
        buffer = bytearray(1)
        await b.start_recv(tag, buffer)
        return buffer[0]

    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(receive(0), 0.01)
        receives = asyncio.gather(*map(receive, range(200)))
        await asyncio.sleep(0)
        for tag in reversed(range(200)):
            await peer.start_send(tag, bytes([tag]))
        assert await receives == list(range(200))
        with pytest.raises(ferry.NotFoundError, match="absent"):
            await peer.start_lookup("absent")

    asyncio.run(main())


def test_a_task_that_is_cancelled_before_its_first_step(pair):
    peer, b = pair

    async def main():
        pending = b.start_recv(1, bytearray(1))
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(pending, 0)
        assert pending.done()
        await asyncio.create_task(sent := peer.start_send(1, b"x"))
        assert (sent.done(), sent.cancel()) == (True, False)
        assert (await asyncio.create_task(b.start_recv(1, bytearray(1)))).length == 1

        arrival = b.start_next_notification()
        task = asyncio.create_task(arrival)
        await asyncio.sleep(0)
        peer.notify(b"kept")
        eventually(arrival.done)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert b.next_notification(timeout=0).data == b"kept"
        assert b.try_notification() is None

    asyncio.run(main())


def test_ctrl_c_at_any_moment_is_raised_and_leaves_nothing_running():
    code = """
import ferry, signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
agent, buffer = ferry.Agent(), bytearray(1)
me, region = agent.self, agent.alloc(8)
for trial in range(300):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.0005 + trial * 1e-6)
        for _ in range(10_000):
            me.read(region, region)
            try:
                agent.recv(1, buffer, timeout=0)
            except TimeoutError:
                pass
        raise SystemExit("the interrupt was lost")
    except KeyboardInterrupt:
        pass
    me.send(1, b"x")
    assert agent.try_recv(1, bytearray(1)) and not any(buffer)
"""
    assert run_python(code).stderr == ""


def test_started_notifications_keep_their_order_through_a_full_inbox(pair):
    peer, b = pair
    started = [peer.start_notify(bytes([i]) * (1 + i % 2 * 500_000)) for i in range(40)]
    flushed = peer.start_flush()
    assert started[30].cancel()
    assert not flushed.done()
    assert [b.next_notification(timeout=10).data[0] for _ in range(39)] == [i for i in range(40) if i != 30]
    flushed.wait(10)


def test_an_ended_operation_lets_go_of_its_buffer(pair):
    buffer = bytearray(1)
    pending = pair[1].start_recv(1, buffer)
    with pytest.raises(TimeoutError) as caught:
        pending.wait(0)
    buffer.extend(str(caught.value).encode())


def test_importing_and_then_forking_works():
    code = """
import os, ferry, ferry.nixl
assert "libferry" not in open("/proc/self/maps").read()
if os.fork() == 0:
    agent = ferry.Agent()
    agent.self.read(agent.alloc(8), agent.alloc(8))
    print("worked")
else:
    os.wait()
"""
    assert run_python(code).stdout == "worked\n"


def test_a_child_forked_later_gets_an_error():
    code = """
import os, ferry, ferry.nixl
agent, old = ferry.Agent(), ferry.nixl.nixl_agent("old")
pending = agent.start_recv(1, bytearray(1))
if os.fork() == 0:
    own = ferry.Agent, pending.wait, pending.done, lambda: agent.alloc(1)
    for use in (*own, old.get_new_notifs, lambda: ferry.nixl.nixl_agent("new")):
        try:
            use()
        except ferry.ForkedError as error:
            print("spawn" in str(error))
else:
    assert os.wait()[1] == 0
    agent.self.send(1, b"x")
    pending.wait(10)
"""
    done = run_python(code)
    assert done.stdout == "True\n" * 6
    assert "Error" not in done.stderr


def test_the_agents_of_a_process_share_an_address_for_metrics():
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def page():
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics").read().decode()

    with ferry.Agent("first", metrics=address):
        with ferry.Agent('"second"', metrics=address) as second:
            second.alloc(1)
            assert 'ferry_regions{agent="\\"second\\""} 1' in page()
        eventually(lambda: "second\\" not in page())
        assert 'ferry_regions{agent="first"} 0' in page()
