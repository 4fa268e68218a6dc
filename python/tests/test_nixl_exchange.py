"""Metadata through listeners and etcd. NIXL's listener takes every interface, so run it in a network namespace."""

import time

import numpy as np
import pytest

from nixl_support import Party, run
from support import eventually, free_ports, run_python


def test_by_the_listeners_address(api):
    ports = free_ports(2)
    a, b = (Party(api, seed=port, enable_listen_thread=True, listen_port=port) for port in ports)
    a.agent.fetch_remote_metadata(b.name, "127.0.0.1", ports[1])
    a.agent.send_partial_agent_metadata(a.registered, True, [], "127.0.0.1", ports[1])
    eventually(lambda: a.agent.check_remote_metadata(b.name) and b.agent.check_remote_metadata(a.name, a.registered.trim()))
    run(a.agent, a.request("READ", b))
    assert np.array_equal(a.pool[:64], b.pool[:64])
    a.agent.invalidate_local_metadata("127.0.0.1", ports[1])
    eventually(lambda: not b.agent.check_remote_metadata(a.name))
    a.agent.send_local_metadata("127.0.0.1", ports[1])
    eventually(lambda: b.agent.check_remote_metadata(a.name))


def test_without_an_address_or_etcd(api):
    with pytest.raises(api.nixlInvalidParamError):
        Party(api).agent.send_local_metadata()


def test_by_etcd(api, etcd):
    a, b = Party(api), Party(api, seed=1)
    a.agent.fetch_remote_metadata(b.name)
    b.agent.send_local_metadata()
    eventually(lambda: a.agent.check_remote_metadata(b.name))
    a.agent.send_partial_agent_metadata(a.registered, True, label="part")
    b.agent.fetch_remote_metadata(a.name, label="part")
    eventually(lambda: b.agent.check_remote_metadata(a.name, a.registered.trim()))
    run(a.agent, a.request("READ", b))
    assert np.array_equal(a.pool[:64], b.pool[:64])
    time.sleep(0.2)  # NIXL starts its watch a little late
    b.agent.invalidate_local_metadata()
    eventually(lambda: not a.agent.check_remote_metadata(b.name))


@pytest.mark.differs
def test_metadata_outlasts_an_etcd_that_loses_its_data(api, etcd):
    a, b, c = Party(api), Party(api), Party(api)
    b.agent.send_local_metadata()
    a.agent.fetch_remote_metadata(b.name)
    eventually(lambda: a.agent.check_remote_metadata(b.name))
    etcd.close()
    etcd.start()
    c.agent.fetch_remote_metadata(b.name)
    eventually(lambda: c.agent.check_remote_metadata(b.name))
    run(a.agent, a.request("READ", b))


@pytest.mark.differs
def test_a_fetch_waits_for_its_listener(api):
    a, (port,) = Party(api), free_ports(1)
    a.agent.fetch_remote_metadata("late", "127.0.0.1", port)
    time.sleep(0.2)
    late = Party(api, "late", enable_listen_thread=True, listen_port=port)
    eventually(lambda: a.agent.check_remote_metadata(late.name))
    with pytest.raises(api.nixlBackendError, match="address already in use"):
        Party(api, enable_listen_thread=True, listen_port=port)


@pytest.mark.differs
@pytest.mark.parametrize("secret", ["", "hush-hush"])
def test_a_listener_demands_the_secret_or_warns(spawn, monkeypatch, capfd, secret):
    (port,) = free_ports(1)
    monkeypatch.setenv("FERRY_SECRET", secret)
    far = spawn(f"import ferry.nixl as n; agent = n.nixl_agent('far', n.nixl_agent_config(True, True, {port}))")
    assert ("FERRY_SECRET is not set" in capfd.readouterr().err) == (not secret)
    fetch = f"""
import ferry.nixl, time
agent = ferry.nixl.nixl_agent("near")
agent.fetch_remote_metadata("far", "127.0.0.1", {port})
for _ in range(100):
    if agent.check_remote_metadata("far"):
        print("fetched", agent.make_connection("far"))
        break
    time.sleep(0.02)
"""
    assert run_python(fetch).stdout == "fetched None\n"
    monkeypatch.setenv("FERRY_SECRET", "wrong")
    refused = run_python(fetch)
    assert (refused.stdout, "authentication failed" in refused.stderr) == ("", True)
    stranger = spawn("import ferry.nixl; agent = ferry.nixl.nixl_agent('stranger')")
    stranger("agent.add_remote_agent(blob)", blob=far("agent.get_agent_metadata()"))
    if secret:
        with pytest.raises(AssertionError, match="authentication failed"):
            stranger("agent.make_connection('far')")
    else:
        stranger("agent.make_connection('far')")
