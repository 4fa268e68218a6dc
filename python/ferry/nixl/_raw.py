"""nixlAgent, which lies beneath nixl_agent. Its handles are numbers."""

from __future__ import annotations

import base64
import ctypes
import dataclasses
import itertools
import os
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ferry import _library
from ferry._library import Handle, library, text
from ferry._lifetime import Lifetime
from ferry.nixl._backends import DEVICE_PARAMETERS, GDS, HANDLES, NAMES, NETWORKS, PLUGINS, best_for, note_staging, note_unused
from ferry.nixl._descriptors import as_bytes, nixlRegDList, nixlXferDList, rows_of
from ferry.nixl._engine import Prepared, Transfer, call
from ferry.nixl._enums import (
    DEFAULT_COMM_PORT,
    FILE_SEG,
    NIXL_COST_ANALYTICAL_BACKEND,
    NIXL_ERR_NOT_FOUND,
    NIXL_IN_PROG,
    NIXL_SUCCESS,
    NIXL_THREAD_SYNC_DEFAULT,
    OBJ_SEG,
    nixl_mem_t,
    nixl_status_t,
    nixl_thread_sync_t,
    nixl_xfer_op_t,
)
from ferry.nixl._errors import (
    _check,
    nixlBackendError,
    nixlInvalidParamError,
    nixlNoTelemetryError,
    nixlNotFoundError,
    nixlNotSupportedError,
)

Text = str | bytes
Backends = Sequence[int]
H = TypeVar("H", bound=Handle)

_YES = "1", "y", "yes", "on", "true", "enable"


@dataclasses.dataclass
class nixlAgentConfig:
    """Only the listener and the telemetry matter to ferry, which always makes progress by itself."""

    useProgThread: bool = False
    useListenThread: bool = False
    listenPort: int = DEFAULT_COMM_PORT
    syncMode: nixl_thread_sync_t = NIXL_THREAD_SYNC_DEFAULT
    numWorkers: int = 1
    pthrDelay: int = 0
    lthrDelay: int = 100_000
    captureTelemetry: bool = False
    etcdWatchTimeout: Any = None


@dataclasses.dataclass
class nixlXferTelemetry:
    """Times are in microseconds. The last two are ferry's own: the route, and the reason against each other one."""

    startTime: int = 0
    postDuration: int = 0
    xferDuration: int = 0
    totalBytes: int = 0
    descCount: int = 0
    route: str = ""
    rejected: dict[str, str] = dataclasses.field(default_factory=dict)


def _name(name: Text) -> str:
    return name if isinstance(name, str) else name.decode()


def _place(ip_addr: Text, port: int, label: Text = "") -> dict[str, Any]:
    return {"Host": _name(ip_addr), "Port": int(port) or DEFAULT_COMM_PORT, "Label": _name(label)}


def _expect(descs: object, kind: type) -> None:
    if not isinstance(descs, kind):
        raise TypeError(f"want a {kind.__name__}, and got {type(descs).__name__}")


class nixlAgent:
    """What lies beneath nixl_agent, with numbers for handles, and enums for names and states."""

    def __init__(self, name: Text, config: nixlAgentConfig, /) -> None:
        if not name:
            raise ValueError("an agent needs a name")
        self._name, self._config = _name(name), dataclasses.replace(config)
        self._telemetry = config.captureTelemetry or os.environ.get("NIXL_TELEMETRY_ENABLE", "").strip().lower() in _YES
        self._backends: dict[str, dict[str, str]] = {}
        self._lists: dict[int, Prepared] = {}
        self._transfers: dict[int, Transfer] = {}
        self._unread = ctypes.c_int32()
        self._starting = threading.RLock()
        self._lifetime: Lifetime | None = None

    def _start(self, devices: str = "") -> Lifetime:
        """The agent starts as late as it can, since the devices come with the UCX back end."""
        with self._starting:
            if self._lifetime is None:
                lifetime = Lifetime()
                lifetime.memory["unread"] = self._unread
                outputs = ctypes.byref(self._unread), ctypes.byref(lifetime.handle)
                _check(library().ferry_private_nixl_new(text(self._name), text(devices), *outputs))
                if self._config.useListenThread:
                    call(lifetime.handle, "listen", int(self._config.listenPort) or DEFAULT_COMM_PORT)
                lifetime.follow(self)
                self._lifetime = lifetime
            elif devices:
                raise nixlBackendError("device_list comes too late: create the UCX back end first, or set UCX_NET_DEVICES")
            return self._lifetime

    @property
    def _closed(self) -> bool:
        """A program's own exit handler may run after the one that closes agents."""
        return self._lifetime is not None and self._lifetime.closed

    @property
    def _handle(self) -> Handle:
        if self._closed:
            raise nixlBackendError("the agent has been closed, since the interpreter is exiting")
        return (self._lifetime or self._start()).handle

    def _call(self, method: str, *args: Any) -> Any:
        return call(self._handle, method, *args)

    # Back ends.

    def getAvailPlugins(self) -> list[str]:
        """Lies beneath nixl_agent.get_plugin_list."""
        return list(PLUGINS)

    def getPluginParams(self, name: str, /) -> tuple[dict[str, str], list[str]]:
        """Gives a back end's default parameters, and its kinds of memory."""
        if name not in PLUGINS:
            raise nixlNotFoundError(f"ferry has no back end {name!r}; it has {', '.join(PLUGINS)}")
        return dict(PLUGINS[name].defaults), [kind.name for kind in PLUGINS[name].kinds]

    def getBackendParams(self, backend: int, /) -> tuple[dict[str, str], list[str]]:
        """Gives the parameters that a back end was created with, and its kinds of memory."""
        (name,) = self._chosen([backend])
        return dict(self._backends[name]), self.getPluginParams(name)[1]

    def createBackend(self, name: str, parameters: Mapping[str, str], /) -> int:
        """Lies beneath nixl_agent.create_backend."""
        self.getPluginParams(name)
        if name in self._backends:
            raise nixlInvalidParamError(f"the agent has the back end {name} already")
        unused = list(parameters)
        if name in NETWORKS:
            self._start(",".join(filter(None, map(parameters.get, DEVICE_PARAMETERS))))
            unused = [parameter for parameter in unused if parameter not in DEVICE_PARAMETERS]
        elif name == "OBJ":
            unused = self._call("open_bucket", dict(parameters)) or []
        elif name in GDS:
            note_staging(name)
        note_unused(name, unused)
        self._backends[name] = dict(parameters)
        return HANDLES[name]

    def _chosen(self, backends: Backends) -> list[str]:
        names = [NAMES.get(handle, "") for handle in backends]
        if not self._backends.keys() >= set(names):
            raise nixlInvalidParamError(f"{list(backends)} are not all back ends of this agent")
        return names or list(self._backends)

    def _need(self, kind: nixl_mem_t, backends: Backends) -> None:
        if not any(kind in PLUGINS[name].kinds for name in self._chosen(backends)):
            error = nixlBackendError if backends else nixlNotFoundError
            raise error(f"none of the back ends {self._chosen(backends)} takes {kind.name}")

    # Memory.

    def _registration(self, descs: nixlRegDList, backends: Backends) -> dict[str, Any]:
        networks = [name in NETWORKS for name in self._chosen(backends) if descs.getType() in PLUGINS[name].kinds]
        return {**descs._json(), "ForPeers": any(networks), "ForStorage": not all(networks)}

    def registerMem(self, descs: nixlRegDList, backends: Backends = ()) -> nixl_status_t:
        """Lies beneath nixl_agent.register_memory."""
        _expect(descs, nixlRegDList)
        self._need(descs.getType(), backends)
        self._call("register", self._registration(descs, backends))
        memory = self._start().memory
        for desc in descs if descs._owners else ():
            if desc[:3] in descs._owners:
                memory.setdefault((descs.getType(), desc[:3]), descs._owners[desc[:3]])
        return NIXL_SUCCESS

    def deregisterMem(self, descs: nixlRegDList, backends: Backends = ()) -> nixl_status_t:
        """Lies beneath nixl_agent.deregister_memory."""
        _expect(descs, nixlRegDList)
        if self._closed:
            return NIXL_SUCCESS
        freed, memory = self._call("deregister", self._registration(descs, backends)), self._start().memory
        for desc in itertools.compress(descs, freed or ()):
            memory.pop((descs.getType(), desc[:3]), None)
            descs._owners.pop(desc[:3], None)
        return NIXL_SUCCESS

    def queryMem(self, descs: nixlRegDList, backend: int) -> list[dict[str, str] | None]:
        """Lies beneath nixl_agent.query_memory."""
        _expect(descs, nixlRegDList)
        (name,) = self._chosen([backend])
        if name in NETWORKS:
            raise nixlNotSupportedError("only files and objects can be queried")
        return list(self._call("query", {**descs._json(), "Kind": OBJ_SEG if name == "OBJ" else FILE_SEG}))

    def prepMemView(self, dlist: object, backends: Backends = ()) -> int:
        """Lies beneath nixl_agent.prep_mem_view."""
        raise nixlNotSupportedError("ferry has no memory views for GPU kernels")

    def releaseMemView(self, mvh: int) -> None:
        """Lies beneath nixl_agent.release_mem_view."""
        raise nixlNotSupportedError("ferry has no memory views for GPU kernels")

    # Transfers.

    def _prepare(self, agent: Text, descs: nixlXferDList, warm: bool = False) -> Prepared:
        _expect(descs, nixlXferDList)
        return Prepared(
            self._handle, _name(agent), descs.getType(), np.frombuffer(descs._numbers, np.uint64).reshape(-1, 3), warm
        )

    def prepXferDlist(self, *args: Any, **named: Any) -> int:
        """Takes ([agent_name,] descs, backend=[]), or (agent_name, mem_type, descs, backend=[]) with an Nx5 array."""
        names = ["descs", "backend"]
        if args and not isinstance(args[0], nixlXferDList):
            names = ["agent_name", *["mem_type"] * (len(args) > 1 and isinstance(args[1], nixl_mem_t)), *names]
        return self._prepare_named(**dict(zip(names, args, strict=False)), **named)

    def _prepare_named(
        self, descs: Any, agent_name: Text = "", mem_type: nixl_mem_t | None = None, backend: Backends = ()
    ) -> int:
        self._chosen(backend)
        if mem_type is None:
            prepared = self._prepare(agent_name, descs, warm=True)
        else:
            prepared = Prepared(self._handle, _name(agent_name), mem_type, rows_of(descs, 5), warm=True)
        self._lists[prepared.value] = prepared
        return prepared.value

    def _known(self, handles: dict[int, H], handle: int) -> H:
        try:
            return handles[handle]
        except KeyError:
            raise nixlInvalidParamError(f"handle {handle} has been released, or is not this agent's") from None

    def _keep(self, transfer: Transfer) -> int:
        self._transfers[transfer.value] = transfer
        return transfer.value

    def makeXferReq(
        self,
        operation: nixl_xfer_op_t,
        local_side: int,
        local_indices: Any,
        remote_side: int,
        remote_indices: Any,
        notif_msg: Text = "",
        backend: Backends = (),
        skip_desc_merg: bool = False,
    ) -> int:
        """Lies beneath nixl_agent.make_prepped_xfer."""
        self._chosen(backend)
        local, remote = self._known(self._lists, local_side), self._known(self._lists, remote_side)
        return self._keep(Transfer(operation, local, remote, (local_indices, remote_indices), as_bytes(notif_msg)))

    def createXferReq(
        self,
        operation: nixl_xfer_op_t,
        local_descs: nixlXferDList,
        remote_descs: nixlXferDList,
        remote_agent: Text,
        notif_msg: Text = "",
        backend: Backends = (),
    ) -> int:
        """Lies beneath nixl_agent.initialize_xfer."""
        self._chosen(backend)
        local, remote = self._prepare("", local_descs), self._prepare(remote_agent, remote_descs)
        return self._keep(Transfer(operation, local, remote, None, as_bytes(notif_msg)))

    def estimateXferCost(self, req_handle: int) -> tuple[int, int, int]:
        """Lies beneath nixl_agent.estimate_xfer_cost."""
        report = call(self._known(self._transfers, req_handle), "report")
        return report["Estimate"], report["Margin"], NIXL_COST_ANALYTICAL_BACKEND

    def postXferReq(self, reqh: int, notif_msg: Text = b"") -> nixl_status_t:
        """Lies beneath nixl_agent.transfer."""
        message = as_bytes(notif_msg)
        running = _check(library().ferry_private_nixl_post(self._known(self._transfers, reqh), message, len(message)))
        return NIXL_IN_PROG if running else NIXL_SUCCESS

    def getXferStatus(self, reqh: int, /) -> nixl_status_t:
        """Lies beneath nixl_agent.check_xfer_state."""
        transfer = self._known(self._transfers, reqh)
        status = transfer.status.value
        if status < 0 or _library.forked:
            call(transfer, "outcome")
        return NIXL_IN_PROG if status else NIXL_SUCCESS

    def getXferTelemetry(self, reqh: int) -> nixlXferTelemetry:
        """Lies beneath nixl_agent.get_xfer_telemetry."""
        if not self._telemetry:
            raise nixlNoTelemetryError("set capture_telemetry, or NIXL_TELEMETRY_ENABLE")
        if self.getXferStatus(reqh) == NIXL_IN_PROG:
            return nixlXferTelemetry()
        transfer = self._known(self._transfers, reqh)
        r = call(transfer, "report")
        began = time.monotonic_ns() // 1000 - r["Age"]
        return nixlXferTelemetry(began, r["PostTook"], r["Took"], r["Bytes"], transfer.count, r["Route"], r["Rejected"])

    def queryXferBackend(self, reqh: int, /) -> int:
        """Lies beneath nixl_agent.query_xfer_backend."""
        names = *best_for(self._known(self._transfers, reqh).kinds), *self._backends
        return HANDLES[next(name for name in names if name in self._backends)]

    def releaseXferReq(self, reqh: int, /) -> nixl_status_t:
        """Cancels a run. Its local memory is not touched afterwards."""
        self._known(self._transfers, reqh).release()
        self._transfers.pop(reqh, None)
        return NIXL_SUCCESS

    def releasedDlistH(self, dlist: int, /) -> nixl_status_t:
        """Lies beneath nixl_agent.release_dlist_handle."""
        self._known(self._lists, dlist).release()
        self._lists.pop(dlist, None)
        return NIXL_SUCCESS

    # Notifications.

    def getNotifs(self, notif_map: Mapping[str, Sequence[bytes]], backends: Backends = ()) -> dict[str, list[bytes]]:
        """Gives a copy of the map, with the new notifications added under their senders' names."""
        return self._collect({name: list(notes) for name, notes in notif_map.items()})

    def _collect(self, into: dict[str, list[bytes]]) -> dict[str, list[bytes]]:
        if self._unread.value or _library.forked:
            for name, notes in self._call("notifications").items():
                for note in notes:
                    into.setdefault(name, []).extend([base64.b64decode(note["Data"])] * note["Count"])
        return into

    def genNotif(self, remote_agent: Text, msg: Text, backends: Backends = ()) -> nixl_status_t:
        """Lies beneath nixl_agent.send_notif."""
        self._chosen(backends)
        self._call("notify", _name(remote_agent), as_bytes(msg))
        return NIXL_SUCCESS

    # Metadata.

    def makeConnection(self, remote_agent: Text, backends: Backends = (), /) -> nixl_status_t:
        """Lies beneath nixl_agent.make_connection."""
        self._call("connect", _name(remote_agent))
        return NIXL_SUCCESS

    def _describe(self, method: str, *args: Any) -> bytes:
        if self._backends.keys().isdisjoint(NETWORKS):
            raise nixlInvalidParamError("an agent needs the UCX back end to talk to others")
        return base64.b64decode(self._call(method, *args))

    def getLocalMD(self) -> bytes:
        """Lies beneath nixl_agent.get_agent_metadata."""
        return self._describe("metadata")

    def getLocalPartialMD(self, descs: nixlRegDList, inc_conn_info: bool = False, backends: Backends = ()) -> bytes:
        """Lies beneath nixl_agent.get_partial_agent_metadata."""
        _expect(descs, nixlRegDList)
        return self._describe("partial_metadata", descs._json(), bool(inc_conn_info))

    def loadRemoteMD(self, metadata: Text, /) -> bytes:
        """Lies beneath nixl_agent.add_remote_agent."""
        return str(self._call("add", as_bytes(metadata))).encode()

    def invalidateRemoteMD(self, remote_agent: Text, /) -> nixl_status_t:
        """Lies beneath nixl_agent.remove_remote_agent."""
        if not self._closed:
            self._call("remove", _name(remote_agent))
        return NIXL_SUCCESS

    def checkRemoteMD(self, remote_agent: Text, descs: nixlXferDList, /) -> nixl_status_t:
        """Lies beneath nixl_agent.check_remote_metadata."""
        try:
            self._prepare(remote_agent, descs)
        except nixlNotFoundError:
            return NIXL_ERR_NOT_FOUND
        return NIXL_SUCCESS if remote_agent else NIXL_ERR_NOT_FOUND

    def sendLocalMD(self, ip_addr: Text = "", port: int = 0) -> None:
        """Lies beneath nixl_agent.send_local_metadata."""
        self._call("send", _place(ip_addr, port), self.getLocalMD())

    def sendLocalPartialMD(
        self,
        descs: nixlRegDList,
        inc_conn_info: bool = False,
        backends: Backends = (),
        ip_addr: Text = "",
        port: int = 0,
        label: Text = "",
    ) -> None:
        """Lies beneath nixl_agent.send_partial_agent_metadata."""
        if not ip_addr and not label:
            raise nixlInvalidParamError("partial metadata needs a label in etcd")
        self._call("send", _place(ip_addr, port, label), self.getLocalPartialMD(descs, inc_conn_info))

    def fetchRemoteMD(self, remote_agent: Text, ip_addr: Text = "", port: int = 0, label: Text = "") -> None:
        """Lies beneath nixl_agent.fetch_remote_metadata."""
        self._call("fetch", _place(ip_addr, port, label), _name(remote_agent))

    def invalidateLocalMD(self, ip_addr: Text = "", port: int = 0) -> None:
        """Lies beneath nixl_agent.invalidate_local_metadata."""
        self._call("invalidate", _place(ip_addr, port))
