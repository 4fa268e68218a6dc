import dataclasses

import numpy as np
import pytest

import ferry
from ferry import Memory, Query
from support import noise

CACHE = Query("read", blocks=8192, block_size=32 << 10)


def test_costs_need_no_agent():
    costs = ferry.costs(CACHE)
    tcp = costs["tcp"]
    parts = tcp.latency + 8192 * tcp.per_block + (256 << 20) / tcp.bytes_per_second
    assert (tcp.route, tcp.reason, tcp.runs, tcp.chosen) == ("tcp", "", 0, False)
    assert tcp.duration == pytest.approx(parts, rel=1e-3) and 0 < tcp.margin < tcp.duration
    assert "Alloc" in costs["shm/map"].reason and costs["shm/map"].duration == 0


@pytest.mark.parametrize(
    ("route", "cheap", "dear"),
    [
        ("rdma", Memory(prepared=True), Memory()),
        ("rdma", Memory(pinned=True), Memory()),
        ("shm/cma", Memory(huge_pages=True), Memory()),
        ("shm/cma", Memory(distance="node"), Memory(distance=" Across")),
        ("rdma", Memory("gpu", prepared=True, distance="switch"), Memory("gpu", prepared=True, distance="root")),
        ("tcp", Memory(), Memory("GPU")),
        ("tcp", Memory("file"), Memory("object")),
    ],
)
def test_each_field_of_memory_counts(route, cheap, dear):
    less, more = (ferry.costs(dataclasses.replace(CACHE, local=m, remote=m))[route].duration for m in (cheap, dear))
    assert 0 < less < more


def test_a_bad_query_names_its_fault():
    for query, words in (
        (Query("copy"), "'copy'"),
        (Query(blocks=0), "needs a block"),
        (Query(local=Memory("tape")), "host, gpu, file, object"),
        (Query(remote=Memory(distance="far")), "'far' is no distance"),
    ):
        with pytest.raises(ferry.InvalidError, match=words):
            ferry.costs(query)
    with pytest.raises(ferry.OutOfRangeError):
        ferry.costs(Query(blocks=1 << 40, block_size=1 << 40))


def test_a_peer_has_routes_and_learns_its_costs(route):
    taken, other = {"shm": ("shm/map", "tcp"), "tcp": ("tcp", "shm/map")}[route]
    with ferry.Agent() as a, ferry.Agent() as b:
        peer, query = a.connect(b.ticket), Query("write", remote=Memory(shareable=True))
        routes = peer.routes(timeout=15)
        assert routes[taken] == ferry.Reachability(taken, True, "")
        assert not routes[other].reachable and "Transports" in routes[other].reason
        assert [name for name, cost in peer.costs(query).items() if cost.chosen] == [taken]
        transfer = peer.transfer("write", a.alloc(1 << 20), b.alloc(1 << 20))
        for _ in range(4):
            transfer.run()
        assert peer.costs(query)[taken].runs > 0
        peer.close()
        for ask in peer.routes, lambda: peer.costs(query):
            with pytest.raises(ferry.ClosedError):
                ask()


def test_a_route_can_be_demanded_or_forbidden():
    with ferry.Agent() as a, ferry.Agent() as b:
        peer, source = a.connect(b.ticket), b.register(data := noise(4096))
        for routes in " SHM/Ring", ["shm", "^shm/cma"]:
            transfer = peer.transfer("read", a.register(copy := np.zeros_like(data)), source, routes=routes)
            transfer.run()
            assert transfer.stats().route == "shm/ring" and np.array_equal(copy, data)
        mine = a.alloc(4096)
        with pytest.raises(ferry.UnreachableError, match="only memory from Alloc"):
            peer.transfer("read", mine, source, routes="shm/map").run()
        with pytest.raises(ferry.InvalidError, match="pigeon"):
            peer.transfer("read", mine, source, routes="pigeon")


def test_a_rail_counts_what_it_carries(route):
    with ferry.Agent(interfaces=["LO", "absent*"]) as a, ferry.Agent() as b:
        peer = a.connect(b.ticket)
        peer.read(a.alloc(8 << 20), b.alloc(8 << 20))
        rails = [(r.route, r.name, r.up, r.reason, r.bytes) for r in peer.rails()]
        assert rails == {"shm": [], "tcp": [("tcp", "127.0.0.1", True, "", 8 << 20)]}[route]


def test_interfaces_overrule_their_variable(monkeypatch):
    monkeypatch.setenv("FERRY_INTERFACES", "absent0")
    ferry.Agent(interfaces=" lo ").close()
    with pytest.raises(ferry.InvalidError, match="absent0"):
        ferry.Agent()
