"""nixl_agent: NIXL's API with names for back ends and operations, and handles that release themselves."""

from __future__ import annotations

import enum
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ferry.nixl import _bindings as nixlBind
from ferry.nixl._bindings import DEFAULT_COMM_PORT, NIXL_IN_PROG, nixlRegDList, nixlRemoteDList, nixlXferDList
from ferry.nixl._descriptors import as_bytes, deserialise
from ferry.nixl._forms import KINDS, convert, convert_or_log
from ferry.nixl._handles import nixl_prepped_dlist_handle, nixl_xfer_handle
from ferry.nixl._raw import Text, _name
from ferry.nixl.logging import get_logger

__all__ = [
    "DEFAULT_COMM_PORT",
    "nixlBind",
    "nixl_agent",
    "nixl_agent_config",
    "nixl_backend_handle",
    "nixl_prepped_dlist_handle",
    "nixl_thread_sync_t",
    "nixl_xfer_handle",
]

nixl_backend_handle = int
Names = Sequence[str]


class nixl_thread_sync_t(enum.Enum):
    """An agent is safe for any number of threads, whichever is chosen."""

    NIXL_THREAD_SYNC_NONE = nixlBind.NIXL_THREAD_SYNC_NONE
    NIXL_THREAD_SYNC_STRICT = nixlBind.NIXL_THREAD_SYNC_STRICT
    NIXL_THREAD_SYNC_RW = nixlBind.NIXL_THREAD_SYNC_RW
    NIXL_THREAD_SYNC_DEFAULT = nixlBind.NIXL_THREAD_SYNC_DEFAULT


class nixl_agent_config:
    """ferry always makes progress by itself, chooses its own threads, and is safe for any number of the program's."""

    def __init__(
        self,
        enable_prog_thread: bool = True,
        enable_listen_thread: bool = False,
        listen_port: int = DEFAULT_COMM_PORT,
        capture_telemetry: bool = False,
        num_threads: int = 0,
        backends: Names = ("UCX",),
        sync_mode: nixl_thread_sync_t | None = None,
    ) -> None:
        if not isinstance(sync_mode, nixl_thread_sync_t | None):
            raise TypeError(f"sync_mode is a nixl_thread_sync_t, and not {type(sync_mode).__name__}")
        self.enable_pthread, self.enable_listen, self.port = enable_prog_thread, enable_listen_thread, listen_port
        self.capture_telemetry, self.num_threads, self.sync_mode = capture_telemetry, num_threads, sync_mode
        self.backends = list(backends)


class nixl_agent:
    """A failure raises one of NIXL's exceptions. An agent's name may be given as text or as bytes.

    >>> source, copy = np.arange(4, dtype=np.uint8), np.zeros(4, np.uint8)
    >>> owner, reader = nixl_agent("owner"), nixl_agent("reader")
    >>> remote = owner.register_memory([(source.ctypes.data, 4, 0, "")], "DRAM").trim()
    >>> local = reader.register_memory([(copy.ctypes.data, 4, 0, "")], "DRAM").trim()
    >>> handle = reader.initialize_xfer("READ", local, remote, reader.add_remote_agent(owner.get_agent_metadata()))
    >>> state = reader.transfer(handle)
    >>> while state == "PROC":
    ...     state = reader.check_xfer_state(handle)
    >>> copy.tolist()
    [0, 1, 2, 3]
    """

    def __init__(self, agent_name: str, nixl_conf: nixl_agent_config | None = None, instantiate_all: bool = False) -> None:
        config = nixl_conf or nixl_agent_config(backends=["UCX", "POSIX"] if instantiate_all else ["UCX"])
        raw = nixlBind.nixlAgentConfig(config.enable_pthread, config.enable_listen, config.port)
        raw.captureTelemetry = config.capture_telemetry
        # Programs read these, and some replace the first.
        self.agent = nixlBind.nixlAgent(agent_name, raw)
        self.name = agent_name
        self.plugin_list = self.agent.getAvailPlugins()
        self.backends: dict[str, nixl_backend_handle] = {}
        self.backend_options: dict[str, dict[str, str]] = {}
        self.backend_mems: dict[str, list[str]] = {}
        self.notifs: dict[str, list[bytes]] = {}
        self.nixl_mems = dict(KINDS)
        self.nixl_ops = {"READ": nixlBind.NIXL_READ, "WRITE": nixlBind.NIXL_WRITE}
        for backend in config.backends:
            if backend in self.plugin_list:
                self.create_backend(backend, {"num_threads": str(config.num_threads)} if config.num_threads > 0 else {})
            else:
                get_logger("ferry").warning("ferry has no back end %r; it has %s", backend, ", ".join(self.plugin_list))

    def _handles(self, backends: Names) -> list[int]:
        return [self.backends[name] for name in backends]

    # Back ends.

    def get_plugin_list(self) -> list[str]:
        """Names the back ends that can be created."""
        return self.plugin_list

    def get_plugin_params(self, backend: str) -> dict[str, str]:
        """Gives a back end's default parameters, or none for an unknown one."""
        return self.agent.getPluginParams(backend)[0] if backend in self.plugin_list else {}

    def get_plugin_mem_types(self, backend: str) -> list[str]:
        """Gives a back end's kinds of memory, or none for an unknown one."""
        return self.agent.getPluginParams(backend)[1] if backend in self.plugin_list else []

    def get_backend_params(self, backend: str) -> dict[str, str]:
        """Gives the parameters that a back end of this agent was created with."""
        return self.backend_options.get(backend, {})

    def get_backend_mem_types(self, backend: str) -> list[str]:
        """Gives the kinds of memory of a back end of this agent."""
        return self.backend_mems.get(backend, [])

    def create_backend(self, backend: str, initParams: Mapping[str, str] | None = None) -> None:
        """Turns a back end on. Parameters that ferry has no use for are logged."""
        handle = self.backends[backend] = self.agent.createBackend(backend, initParams or {})
        self.backend_options[backend], self.backend_mems[backend] = self.agent.getBackendParams(handle)

    # Descriptors. For unsuitable input the first three log why, and return None.

    def get_xfer_descs(self, descs: Any, mem_type: str | None = None) -> nixlXferDList:
        """Takes tuples of an address, a length and a device, an Nx3 array of those, a tensor, or tensors."""
        return convert_or_log(nixlXferDList, descs, mem_type)

    def get_reg_descs(self, descs: Any, mem_type: str | None = None) -> nixlRegDList:
        """Is get_xfer_descs with a fourth part in each tuple, which names a file or an object."""
        return convert_or_log(nixlRegDList, descs, mem_type)

    def get_remote_descs(self, descs: Any, mem_type: str | None = None) -> nixlRemoteDList:
        """Is get_xfer_descs with a fourth part in each tuple, which names an agent."""
        return convert_or_log(nixlRemoteDList, descs, mem_type)

    def get_serialized_descs(self, descs: Any) -> bytes:
        """Gives a list of descriptors as bytes, for a peer."""
        return pickle.dumps(descs, protocol=4)  # every supported Python then writes the same

    def deserialize_descs(self, serialized_descs: bytes) -> Any:
        """Reads such bytes, and runs no code of their sender's."""
        return deserialise(serialized_descs)

    # Memory.

    def register_memory(self, reg_list: Any, mem_type: str | None = None, backends: Names = ()) -> nixlRegDList:
        """Keeps tensors alive until they are deregistered. Memory given by address is the caller's to keep."""
        descs = convert(nixlRegDList, reg_list, mem_type)
        self.agent.registerMem(descs, self._handles(backends))
        return descs

    def deregister_memory(self, dereg_list: nixlRegDList, backends: Names = ()) -> None:
        """Once it has returned, no peer reads or changes the memory."""
        self.agent.deregisterMem(dereg_list, self._handles(backends))

    def query_memory(self, reg_list: Any, backend: str, mem_type: str | None = None) -> list[dict[str, str] | None]:
        """Describes each file or object, with None for a missing one."""
        if backend not in self.backends:
            raise ValueError(f"the agent has no back end {backend!r}; it has {list(self.backends)}")
        return self.agent.queryMem(convert(nixlRegDList, reg_list, mem_type), self.backends[backend])

    def prep_mem_view(self, dlist: Any, *, backends: Names | None = None) -> int:
        """Raises nixlNotSupportedError: ferry has no memory views for GPU kernels."""
        return self.agent.prepMemView(dlist)

    def release_mem_view(self, mvh: int) -> None:
        """Raises nixlNotSupportedError, as prep_mem_view does."""
        self.agent.releaseMemView(mvh)

    # Transfers.

    def prep_xfer_dlist(
        self, agent_name: Text, xfer_list: Any, mem_type: str | None = None, backends: Names = ()
    ) -> nixl_prepped_dlist_handle:
        """Numbers the blocks of an agent, or with "NIXL_INIT_AGENT" those of the local side.

        Beside the forms of get_xfer_descs it takes an Nx5 array, whose rows also have a stride and a count.
        """
        name = "" if _name(agent_name) == "NIXL_INIT_AGENT" else agent_name
        if isinstance(xfer_list, np.ndarray) and xfer_list.shape[1:] == (5,):
            if mem_type is None:
                raise ValueError("an Nx5 array needs a mem_type")
            handle = self.agent.prepXferDlist(name, KINDS[mem_type], xfer_list, self._handles(backends))
        else:
            handle = self.agent.prepXferDlist(name, convert(nixlXferDList, xfer_list, mem_type), self._handles(backends))
        return nixl_prepped_dlist_handle(self.agent, handle)

    def make_prepped_xfer(
        self,
        operation: str,
        local_xfer_side: nixl_prepped_dlist_handle,
        local_indices: Any,
        remote_xfer_side: nixl_prepped_dlist_handle,
        remote_indices: Any,
        notif_msg: Text = b"",
        backends: Names = (),
        skip_desc_merge: bool = False,
    ) -> nixl_xfer_handle:
        """Pairs up the blocks with these numbers. Arrays of int32 are the fastest."""
        sides = local_xfer_side._handle, local_indices, remote_xfer_side._handle, remote_indices
        return nixl_xfer_handle(
            self.agent, self.agent.makeXferReq(self.nixl_ops[operation], *sides, notif_msg, self._handles(backends))
        )

    def initialize_xfer(
        self,
        operation: str,
        local_descs: nixlXferDList,
        remote_descs: nixlXferDList,
        remote_agent: Text,
        notif_msg: Text = b"",
        backends: Names = (),
    ) -> nixl_xfer_handle:
        """Makes a transfer of two lists of descriptors, which pair up in order."""
        sides = local_descs, remote_descs, remote_agent
        return nixl_xfer_handle(
            self.agent, self.agent.createXferReq(self.nixl_ops[operation], *sides, notif_msg, self._handles(backends))
        )

    def estimate_xfer_cost(self, req_handle: nixl_xfer_handle) -> tuple[int, int, str]:
        """Gives a duration and its margin, in microseconds."""
        duration, margin, _ = self.agent.estimateXferCost(req_handle._handle)
        return duration, margin, "ANALYTICAL_BACKEND"

    def transfer(self, handle: nixl_xfer_handle, notif_msg: Text = b"") -> str:
        """Starts a run, and gives "DONE" or "PROC". A notification replaces the handle's own from now on."""
        return "PROC" if self.agent.postXferReq(handle._handle, notif_msg) is NIXL_IN_PROG else "DONE"

    def check_xfer_state(self, handle: nixl_xfer_handle) -> str:
        """Gives "DONE" or "PROC", or raises the run's error."""
        return "PROC" if self.agent.getXferStatus(handle._handle) is NIXL_IN_PROG else "DONE"

    def get_xfer_telemetry(self, handle: nixl_xfer_handle) -> nixlBind.nixlXferTelemetry:
        """Describes the latest run. It needs capture_telemetry, or NIXL_TELEMETRY_ENABLE."""
        return self.agent.getXferTelemetry(handle._handle)

    def query_xfer_backend(self, handle: nixl_xfer_handle) -> str:
        """Names the back end that NIXL would take. The telemetry has ferry's route."""
        return {number: name for name, number in self.backends.items()}[self.agent.queryXferBackend(handle._handle)]

    def release_xfer_handle(self, handle: nixl_xfer_handle) -> None:
        """Frees a transfer, and cancels its run."""
        handle.release()

    def release_dlist_handle(self, handle: nixl_prepped_dlist_handle) -> None:
        """Frees a prepared list. Transfers that were made of it don't need it."""
        handle.release()

    # Notifications.

    def get_new_notifs(self, backends: Names = ()) -> dict[str, list[bytes]]:
        """Takes those that have come since the last call, by their senders' names."""
        return self.agent._collect({})

    def update_notifs(self, backends: Names = ()) -> dict[str, list[bytes]]:
        """Adds the new ones to `notifs`, and returns that."""
        return self.agent._collect(self.notifs)

    def check_remote_xfer_done(
        self, remote_agent_name: Text, lookup_tag: Text, backends: Names = (), tag_is_prefix: bool = True
    ) -> bool:
        """Takes from `notifs` the first of an agent's that starts with the tag, or else contains it."""
        notes, tag = self.update_notifs().get(_name(remote_agent_name), []), as_bytes(lookup_tag)
        for i, note in enumerate(notes):
            if note.startswith(tag) if tag_is_prefix else tag in note:
                del notes[i]
                return True
        return False

    def send_notif(self, remote_agent_name: Text, notif_msg: Text, backend: str | None = None) -> None:
        """Sends a notification without a transfer."""
        self.agent.genNotif(remote_agent_name, notif_msg, self._handles([backend] if backend else []))

    # Metadata.

    def get_agent_metadata(self) -> bytes:
        """Without FERRY_SECRET it holds the agent's secret."""
        return self.agent.getLocalMD()

    def get_partial_agent_metadata(self, descs: nixlRegDList, inc_conn_info: bool = False, backends: Names = ()) -> bytes:
        """Describes only this memory and, with inc_conn_info, how to connect."""
        return self.agent.getLocalPartialMD(descs, inc_conn_info, self._handles(backends))

    def add_remote_agent(self, metadata: bytes) -> bytes:
        """Returns the agent's name. A known agent's memory is merged, and a restarted one replaces its predecessor."""
        return self.agent.loadRemoteMD(metadata)

    def remove_remote_agent(self, agent: Text) -> None:
        """Ends this side's transfers with the agent, and never the other side's."""
        self.agent.invalidateRemoteMD(agent)

    def make_connection(self, remote_agent: Text, backends: Names = ()) -> None:
        """Connects to an added agent now, and not at the first use."""
        self.agent.makeConnection(remote_agent, self._handles(backends))

    def check_remote_metadata(self, agent: Text, descs: nixlXferDList | None = None) -> bool:
        """Says whether the agent has been added, with the memory of these descriptors."""
        return self.agent.checkRemoteMD(agent, descs or nixlXferDList(nixlBind.DRAM_SEG)) is nixlBind.NIXL_SUCCESS

    def send_local_metadata(self, ip_addr: str = "", port: int = DEFAULT_COMM_PORT) -> None:
        """Sends this agent's metadata to a listener or, without an address, to etcd. It doesn't wait, and logs a failure."""
        self.agent.sendLocalMD(ip_addr, port)

    def send_partial_agent_metadata(
        self,
        descs: nixlRegDList,
        inc_conn_info: bool = False,
        backends: Names = (),
        ip_addr: str = "",
        port: int = DEFAULT_COMM_PORT,
        label: str = "",
    ) -> None:
        """Is send_local_metadata for some memory. In etcd it needs a label."""
        self.agent.sendLocalPartialMD(descs, inc_conn_info, self._handles(backends), ip_addr, port, label)

    def fetch_remote_metadata(
        self, remote_agent: Text, ip_addr: str = "", port: int = DEFAULT_COMM_PORT, label: str = ""
    ) -> None:
        """Adds an agent from its listener or from etcd, in the background. check_remote_metadata says when."""
        self.agent.fetchRemoteMD(remote_agent, ip_addr, port, label)

    def invalidate_local_metadata(self, ip_addr: str = "", port: int = DEFAULT_COMM_PORT) -> None:
        """Withdraws this agent's metadata from a listener or from etcd, in the background."""
        self.agent.invalidateLocalMD(ip_addr, port)
