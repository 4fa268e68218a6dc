"""The sequences of calls that SGLang 1.0, LMCache 0.5, vLLM 0.35 and Ray 2.61 make."""

import os
import threading
import uuid

import numpy as np
import pytest

from nixl_support import Party, rows, run
from support import noise

PAGE = 4096


def pages(party, count):
    return party.agent.prep_xfer_dlist("", party.agent.get_xfer_descs(rows(party.base, PAGE, count), "DRAM"), mem_type="DRAM")


def test_sglang_disaggregation(api):
    """Worker threads WRITE without notifications, by pairs of lists and by strided ones."""
    prefill = Party(api, sync_mode=api.nixl_thread_sync_t.NIXL_THREAD_SYNC_STRICT, num_threads=2)
    decode = Party(api, seed=1)
    name = prefill.meet(decode)
    assert prefill.agent.check_remote_metadata(name)
    local, remote = (
        prefill.agent.prep_xfer_dlist(agent, np.array([[party.base, PAGE, 0, PAGE, 16]], np.int64), "DRAM")
        for agent, party in (("", prefill), (name, decode))
    )

    def write(page):
        index = np.array([page], np.int32)
        run(prefill.agent, prefill.agent.make_prepped_xfer("WRITE", local, index, remote, index))
        run(prefill.agent, prefill.request("WRITE", decode, *[((8 + page) * PAGE, PAGE)] * 2))

    workers = [threading.Thread(target=write, args=[page]) for page in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert np.array_equal(decode.pool, prefill.pool)
    prefill.agent.remove_remote_agent(name)
    prefill.agent.deregister_memory(prefill.agent.get_reg_descs([(prefill.base, len(prefill.pool), 0, "")], "DRAM"))


@pytest.mark.parametrize("by_path", [True, False])
def test_sglang_hicache(api, tmp_path, by_path):
    """It swaps the raw agent, probes for paths, and registers one file for each page of a batch."""
    agent, config = api.nixl_agent("cache", api.nixl_agent_config(backends=[])), api.nixlBind.nixlAgentConfig()
    config.useProgThread, config.syncMode, config.lthrDelay = True, api.nixlBind.NIXL_THREAD_SYNC_RW, 100000
    agent.agent = api.nixlBind.nixlAgent("cache", config)
    agent.plugin_list = agent.agent.getAvailPlugins()
    agent.create_backend("POSIX", {"use_uring": "false"})
    with pytest.raises(api.nixlBackendError):
        agent.register_memory(agent.get_reg_descs([(0, PAGE, 1, f"rw:{tmp_path}/absent")], "FILE"))
    pool, paths = noise(8 * PAGE), [str(tmp_path / f"page{i}") for i in range(4)]
    agent.register_memory([(pool.ctypes.data, len(pool), 0, "")], "DRAM")
    for op, modes, first in (("WRITE", "rw,create", 0), ("READ", "ro", 4)):
        if by_path:
            files = [(0, PAGE, 100 + i, f"{modes}:{path}") for i, path in enumerate(paths)]
        else:
            files = [(0, PAGE, os.open(path, os.O_RDWR | os.O_CREAT), path) for path in paths]
        registered = agent.register_memory(files, "FILE")
        host = agent.get_xfer_descs(rows(pool.ctypes.data + first * PAGE, PAGE, 4), "DRAM")
        handle = run(agent, agent.initialize_xfer(op, host, registered.trim(), "cache"))
        assert agent.query_xfer_backend(handle) == "POSIX"
        agent.release_xfer_handle(handle)
        agent.deregister_memory(registered)
        for file in files * (not by_path):
            os.close(file[2])
    assert np.array_equal(pool[: 4 * PAGE], pool[4 * PAGE :])
    found = agent.query_memory([(0, 0, 0, paths[0]), (0, 0, 0, paths[0] + "x")], "POSIX", mem_type="FILE")
    assert (found[0]["size"], found[0]["mode"], found[1]) == (str(PAGE), str(os.stat(paths[0]).st_mode), None)


def test_lmcache_channel(api):
    """Each side sends its metadata and its serialised pages, and the name comes back as bytes."""
    sender, receiver = Party(api), Party(api, seed=1)
    blob = receiver.agent.get_serialized_descs(receiver.descs(*[(i * PAGE, PAGE) for i in range(16)]))
    remote = sender.agent.prep_xfer_dlist(sender.meet(receiver), sender.agent.deserialize_descs(blob))
    run(sender.agent, sender.agent.make_prepped_xfer("WRITE", pages(sender, 16), [1, 2], remote, [9, 4]))
    assert np.array_equal(receiver.pool.reshape(-1, PAGE)[[9, 4]], sender.pool.reshape(-1, PAGE)[[1, 2]])
    sender.agent.deregister_memory(sender.registered)
    sender.agent.release_dlist_handle(remote)


def test_lmcache_pages_of_one_file(api, tmp_path):
    party = Party(api, backends=["POSIX"])
    with open(tmp_path / "pool", "w+b") as file:
        party.agent.register_memory([(0, 0, file.fileno(), "")], mem_type="FILE")
        stored = party.agent.prep_xfer_dlist(party.name, [(i * PAGE, PAGE, file.fileno()) for i in range(100)], mem_type="FILE")
        memory = pages(party, 16)
        run(party.agent, party.agent.make_prepped_xfer("WRITE", memory, [0, 1], stored, [50, 3]))
        run(party.agent, party.agent.make_prepped_xfer("READ", memory, [2], stored, [50]))
        assert file.read()[50 * PAGE :] == party.pool[:PAGE].tobytes() == party.pool[2 * PAGE : 3 * PAGE].tobytes()
        with pytest.raises(api.nixlBackendError):
            run(party.agent, party.agent.make_prepped_xfer("READ", memory, [2], stored, [99]))


def test_lmcache_and_vllm_objects(api, s3):
    """One object for each page, whose key is the meta information and whose number is the device."""
    party = Party(api, capture_telemetry=True)
    party.agent.create_backend("OBJ", {**s3, "req_checksum": "required"})
    party.agent.register_memory(party.registered, backends=["OBJ"])
    keys, memory = [f"kv/{uuid.uuid4()}" for _ in range(3)], pages(party, 16)
    for op, first in (("WRITE", 0), ("READ", 3)):
        registered = party.agent.register_memory([(0, PAGE, i, key) for i, key in enumerate(keys)], "OBJ")
        stored = party.agent.prep_xfer_dlist(party.name, registered.trim())
        handle = run(
            party.agent, party.agent.make_prepped_xfer(op, memory, range(first, first + 3), stored, np.arange(3, dtype=np.int32))
        )
        assert party.agent.get_xfer_telemetry(handle).totalBytes == 3 * PAGE
        party.agent.release_xfer_handle(handle)
        party.agent.release_dlist_handle(stored)
        party.agent.deregister_memory(registered)
    assert np.array_equal(party.pool[: 3 * PAGE], party.pool[3 * PAGE : 6 * PAGE])
    found = party.agent.query_memory([(0, 1, 0, keys[0]), (0, 1, 0, "absent")], "OBJ", "OBJ")
    assert [answer is not None for answer in found] == [True, False]


def test_ray_objects(api):
    """Each object is registered, described, read with a notification, and deregistered."""
    sender, receiver = Party(api), Party(api)
    for seed in range(20):
        tensor = noise(PAGE, seed)
        registered = sender.agent.register_memory([(tensor.ctypes.data, PAGE, 0, "")], mem_type="cpu")
        remote = receiver.agent.deserialize_descs(sender.agent.get_serialized_descs(registered.trim()))
        if seed:
            receiver.agent.remove_remote_agent(sender.name)
        receiver.meet(sender)
        run(
            receiver.agent,
            receiver.agent.initialize_xfer("READ", receiver.descs((0, remote[0][1])), remote, sender.name, b"UUID"),
        ).release()
        assert np.array_equal(receiver.pool[:PAGE], tensor)
        sender.agent.deregister_memory(registered)
