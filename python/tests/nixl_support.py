import time
import uuid

import numpy as np

from support import eventually, noise


class Party:
    """An agent with a registered pool."""

    def __init__(self, api, name=None, size=1 << 16, seed=0, **config):
        self.name = name or uuid.uuid4().hex
        self.agent = api.nixl_agent(self.name, api.nixl_agent_config(**config))
        self.pool = noise(size, seed)
        self.base = self.pool.ctypes.data
        self.registered = self.register(0, size)

    def register(self, offset, length):
        return self.agent.register_memory([(self.base + offset, length, 0, "")], "DRAM")

    def descs(self, *ranges):
        return self.agent.get_xfer_descs([(self.base + offset, length, 0) for offset, length in ranges], "DRAM")

    def meet(self, other):
        return self.agent.add_remote_agent(other.agent.get_agent_metadata())

    def request(self, op, other, mine=(0, 64), theirs=(0, 64), notify=b""):
        return self.agent.initialize_xfer(op, self.descs(mine), other.descs(theirs), other.name, notify)

    def notes(self, sender, count):
        eventually(lambda: len(self.agent.update_notifs().get(sender, [])) >= count)
        return self.agent.notifs.pop(sender)


def finish(agent, handle):
    deadline = time.monotonic() + 30
    while (state := agent.check_xfer_state(handle)) == "PROC":
        assert time.monotonic() < deadline
        time.sleep(0.0002)
    assert state == "DONE"


def run(agent, handle, *notify):
    assert agent.transfer(handle, *notify) in ("PROC", "DONE")
    finish(agent, handle)
    return handle


def rows(base, length, count):
    return np.array([(base + i * length, length, 0) for i in range(count)], np.uint64)
