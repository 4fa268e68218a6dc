"""Peers that die, stop and restart."""

import time

import numpy as np
import pytest

from nixl_support import Party, finish, run
from support import eventually, noise

pytestmark = pytest.mark.differs

SIZE = 1 << 24
START = "import ferry.nixl as api; from nixl_support import *; me = Party(api, name, size, seed)"


class Remote:
    """Stands for a Party in another process."""

    def __init__(self, spawn, seed=1, size=SIZE):
        self.name, self.far = "far", spawn(START, name="far", seed=seed, size=size)
        self.base, self.metadata = self.far("me.base, me.agent.get_agent_metadata()")

    def descs(self, *ranges):
        return self.far("me.descs(*ranges)", ranges=ranges)


@pytest.fixture
def pair(api, spawn):
    def make():
        a, b = Party(api, "near", SIZE), Remote(spawn)
        a.agent.add_remote_agent(b.metadata)
        return a, b, run(a.agent, a.request("READ", b, (0, SIZE), (0, SIZE)))

    return make


@pytest.fixture
def tcp(monkeypatch):
    monkeypatch.setenv("FERRY_TRANSPORTS", "tcp")


def test_a_dead_peer_is_an_error_and_its_successor_loads(api, route, pair, spawn):
    a, b, handle = pair()
    b.far.kill()
    began = time.monotonic()
    for attempt in (lambda: run(a.agent, handle), lambda: run(a.agent, handle), lambda: a.agent.send_notif("far", b"x")):
        with pytest.raises(api.nixlRemoteDisconnectError, match=r"NIXL_ERR_REMOTE_DISCONNECT.*far"):
            attempt()
    assert time.monotonic() - began < 2
    successor = Remote(spawn, seed=2)
    assert a.agent.add_remote_agent(successor.metadata) == b"far"
    with pytest.raises(api.nixlNotFoundError, match="restarted"):
        run(a.agent, handle)
    run(a.agent, a.request("READ", successor))
    assert np.array_equal(a.pool[:64], noise(SIZE, 2)[:64])
    with pytest.raises(api.nixlNotFoundError, match="from before"):
        a.agent.add_remote_agent(b.metadata)
    run(a.agent, a.request("READ", successor))


def test_a_lost_session_is_dialled_again(api, tcp, monkeypatch, pair):
    monkeypatch.setenv("FERRY_PEER_TIMEOUT", "500ms")
    a, b, handle = pair()
    lists = a.agent.prep_xfer_dlist("", a.descs((0, 64))), a.agent.prep_xfer_dlist("far", b.descs((64, 64)))
    b.far.stop()
    with pytest.raises(api.nixlRemoteDisconnectError):
        run(a.agent, handle)
    with pytest.raises(api.nixlRemoteDisconnectError, match="has not answered since"):
        a.agent.send_notif("far", b"heartbeat")
    b.far.resume()
    a.pool[:] = 0
    run(a.agent, handle)
    assert np.array_equal(a.pool, noise(SIZE, 1))
    run(a.agent, a.agent.make_prepped_xfer("READ", lists[0], [0], lists[1], [0]))
    assert np.array_equal(a.pool[:64], a.pool[64:128])


def test_releasing_a_handle_cancels(api, tcp, pair):
    a, b, handle = pair()
    later = a.request("READ", b, (0, 1), (0, 1))
    b.far.stop()
    assert a.agent.transfer(handle, b"never") == "PROC"
    with pytest.raises(api.nixlRepostActiveError):
        a.agent.transfer(handle)
    a.agent.release_xfer_handle(handle)
    a.pool[:] = 0
    b.far.resume()
    run(a.agent, later, b"later")
    assert b.far("me.notes('near', 1)") == [b"later"]
    assert not a.pool[1:].any()
    with pytest.raises(api.nixlInvalidParamError, match="released"):
        a.agent.check_xfer_state(handle)


def test_removing_ends_only_this_sides_transfers(api, tcp, pair):
    a, b, handle = pair()
    b.far("me.agent.add_remote_agent(blob)", blob=a.agent.get_agent_metadata())
    b.far.run(
        "handle = me.agent.initialize_xfer('READ', me.descs(*[(0, size)] * 30), theirs, 'near', b'done')",
        theirs=a.descs(*[(0, SIZE)] * 30),
    )
    assert b.far("me.agent.transfer(handle)") == "PROC"
    b.far.stop()
    assert a.agent.transfer(handle) == "PROC"
    a.agent.remove_remote_agent(b"far")
    with pytest.raises(api.nixlNotFoundError, match="removed"):
        finish(a.agent, handle)
    b.far.resume()
    assert a.notes("far", 1) == [b"done"]  # nobody polls there
    b.far("finish(me.agent, handle)")


def test_deregistering_under_a_stopped_peer_raises_and_can_be_repeated(api, monkeypatch, pair):
    monkeypatch.setenv("FERRY_PEER_TIMEOUT", "500ms")
    monkeypatch.setenv("FERRY_TRANSPORTS", "shm/cma")
    a, b, _ = pair()
    b.far("me.agent.add_remote_agent(blob)", blob=a.agent.get_agent_metadata())
    b.far.run(
        "handle = me.agent.initialize_xfer('WRITE', me.descs(*[(0, size)] * 9999), theirs, 'near')",
        theirs=a.descs(*[(0, SIZE)] * 9999),
    )
    a.pool[:] = 0
    b.far("me.agent.transfer(handle)")
    eventually(a.pool[:64].any)
    b.far.stop()
    kept = a.register(0, 8)
    both = a.register(0, 8)
    both.append(a.registered[0])
    with pytest.raises(api.nixlBackendError, match="may still be touched"):
        a.agent.deregister_memory(both)
    b.far.resume()
    a.agent.deregister_memory(both)
    a.agent.deregister_memory(kept)
    a.pool[:] = 0
    with pytest.raises(AssertionError, match="nixl"):
        b.far("finish(me.agent, handle)")
    assert not a.pool.any()


@pytest.mark.parametrize("stopped", [False, True])
def test_the_interpreter_exits_with_transfers_in_flight(api, route, spawn, capfd, stopped):
    leaving, other = Remote(spawn), spawn(START, name="other", seed=0, size=SIZE)
    code = """
me.agent.add_remote_agent(blob)
handle = me.agent.initialize_xfer("WRITE", me.descs(*[(0, size)] * 9999), theirs, peer)
me.agent.transfer(handle)
"""
    blob, theirs = other("me.agent.get_agent_metadata(), me.descs(*[(0, size)] * 9999)")
    leaving.far.run(code, blob=blob, theirs=theirs, peer="other")
    other.run(code, blob=leaving.metadata, theirs=leaving.descs(*[(0, SIZE)] * 9999), peer="far")
    time.sleep(0.2)
    assert leaving.far("me.agent.check_xfer_state(handle)") == "PROC"
    if stopped:
        other.stop()
    leaving.far.link.close()
    assert leaving.far.process.wait(2) == 0
    assert "Error" not in capfd.readouterr().err
