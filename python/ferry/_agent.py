"""Agents own regions and talk to peers."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import IO, TYPE_CHECKING, Any

from ferry import _flags, _structs
from ferry._buffers import Buffer, buffer_of
from ferry._errors import CancelledError, InvalidError, NotFoundError
from ferry._gpu import STREAM, Work, gpu_of
from ferry._key import Prot
from ferry._library import WOULD_BLOCK, Handle, ask_text, check, library, listed, signed, text, unsigned
from ferry._lifetime import Lifetime, spare_at_exit
from ferry._peer import Notification, Peer
from ferry._pending import Pending, blocking
from ferry._receiver import Receiver
from ferry._region import OnGPU, Region, RegionOptions, mapped, options_struct
from ferry._storage import Bucket

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Arrival(Pending[Notification]):
    """A wait for a notification. One that comes just as the wait is abandoned goes to the next."""

    def __init__(self, agent: Agent) -> None:
        self.raw = raw = _structs.Notification()
        self._agent = agent
        data: list[bytes] = []
        taking = threading.RLock()

        def take() -> None:
            with taking:
                if raw.data:
                    data[:] = [ctypes.string_at(raw.data, raw.length)]
                    taken, raw.data = raw.data, None
                    library().ferry_free(taken)

        self.take, self._data = take, data
        super().__init__(agent, memory=raw)

    def _outcome(self) -> Notification:
        super()._outcome()
        self.take()
        if not self._data:
            raise CancelledError("ferry: the wait for a notification was interrupted")
        return Notification(self._agent._peer_with(self.raw.sender), self._data[0])

    def _abandon(self) -> None:
        super()._abandon()
        if self._state.status == 0:
            self.take()
        if self._data:
            self._agent._rescued.append((self.raw.sender, self._data.pop()))


class Agent(Receiver):
    """Owns regions, and talks to peers. By default it accepts from this host only.

    The settings are the flags of docs/tool.md, and one that is left out comes from its FERRY_ variable. `secret` is
    the secret itself, `peer_timeout` is in seconds, and `metrics` is an address for Prometheus to scrape.

    It is closed when it is dropped, with its peers, regions and operations, and at exit.
    """

    def __init__(
        self,
        name: str = "",
        *,
        listen: str = "",
        advertise: str | Iterable[str] = "",
        socket_dir: str | os.PathLike[str] = "",
        secret: str = "",
        encrypt: bool = False,
        checksums: bool = False,
        tls_cert: str | os.PathLike[str] = "",
        tls_key: str | os.PathLike[str] = "",
        tls_ca: str | os.PathLike[str] = "",
        transports: str | Iterable[str] = "",
        interfaces: str | Iterable[str] = "",
        peer_timeout: float = 0,
        copy_threads: int = 0,
        log: str = "",
        metrics: str = "",
        rdma_devices: str | Iterable[str] = "",
        rdma_gid: str | int = "",
        rdma_lid: int = 0,
        rdma_mtu: int = 0,
        rdma_traffic_class: int = 0,
        rdma_service_level: int = 0,
    ) -> None:
        config = _structs.Config(text(name), text(listen), text(secret), listed(transports), text(log), text(metrics))
        config.interfaces, config.advertise = listed(interfaces), listed(advertise)
        config.encrypt, config.checksums = bool(encrypt), bool(checksums)
        config.socket_dir, config.tls_cert, config.tls_key, config.tls_ca = map(text, (socket_dir, tls_cert, tls_key, tls_ca))
        config.rdma_devices, config.rdma_gid = listed(rdma_devices), text(str(rdma_gid))
        config.rdma_lid, config.rdma_mtu = signed(rdma_lid, "rdma_lid"), signed(rdma_mtu, "rdma_mtu")
        config.rdma_traffic_class = signed(rdma_traffic_class, "rdma_traffic_class")
        config.rdma_service_level = signed(rdma_service_level, "rdma_service_level")
        config.peer_timeout_ns = signed(int(peer_timeout * 1e9), "peer_timeout")
        config.copy_threads = signed(copy_threads, "copy_threads")
        self._lifetime = Lifetime()
        self._peers: weakref.WeakValueDictionary[int, Peer] = weakref.WeakValueDictionary()
        self._rescued: collections.deque[tuple[int, bytes]] = collections.deque()
        self._peers_lock = threading.RLock()
        check(library().ferry_agent_new(ctypes.byref(config), ctypes.byref(self._lifetime.handle)))
        self._lifetime.follow(self)
        self._name = ask_text(library().ferry_name, self._handle)
        self._ticket = ask_text(library().ferry_agent_ticket, self._handle)

    @property
    def name(self) -> str:
        """What peers call the agent. By default it is generated."""
        return self._name

    @property
    def ticket(self) -> str:
        """What others connect with. It holds the secret if the agent made that up."""
        return self._ticket

    @property
    def _handle(self) -> int:
        return self._lifetime.handle.value

    def _peer_with(self, handle: int) -> Peer:
        with self._peers_lock:
            return self._peers.get(handle) or self._peers.setdefault(handle, Peer(self, handle))

    def __repr__(self) -> str:
        return f"<ferry.Agent {self.name!r}>"

    def start_connect(self, ticket: str) -> Pending[Peer]:
        """Starts `connect`, and doesn't wait."""
        peer = ctypes.c_uint64()
        pending = Pending(self, lambda: self._peer_with(peer.value), peer)
        return pending._start(library().ferry_connect, self._handle, text(ticket), ctypes.byref(peer))

    @blocking
    def connect(self, ticket: str, *, timeout: float | None = None) -> Peer:
        """Gives the session with the agent at a ticket or, with a shared secret, at a host:port.

        >>> with ferry.Agent("prefill") as prefill, ferry.Agent() as decode:
        ...     decode.connect(prefill.ticket, timeout=5)
        <ferry.Peer 'prefill'>
        """
        return self.start_connect(ticket).wait(timeout)

    def _find(self, function: Callable[..., int], *args: object) -> Peer:
        peer = ctypes.c_uint64()
        check(function(self._handle, *args, ctypes.byref(peer)))
        return self._peer_with(peer.value)

    def peer(self, name: str) -> Peer | None:
        """Gives the newest live peer of that name, whichever side dialled, or None."""
        try:
            return self._find(library().ferry_agent_peer, text(name))
        except NotFoundError:
            return None

    @property
    def self(self) -> Peer:
        """The agent as its own peer, for local copies and storage."""
        return self._find(library().ferry_agent_self)

    def alloc(self, size: int, *, device: object = None, **options: Unpack[RegionOptions]) -> Region:
        """Makes zeroed memory that peers on this host can map, which is the fastest kind.

        A `device` puts it on a GPU: a number, "cuda:0" or a torch.device. Plain "cuda" is torch's current one, or else 0.

        >>> with ferry.Agent() as agent:
        ...     np.frombuffer(agent.alloc(4096, name="kv").memory, np.float32).shape
        (1024,)
        """
        handle, address, struct = Handle(), ctypes.c_void_p(), options_struct(options)
        outputs = ctypes.byref(handle), ctypes.byref(address)
        size = signed(size, "size")
        if (gpu := gpu_of(device)) is None:
            check(library().ferry_alloc(self._handle, size, ctypes.byref(struct), *outputs))
            return Region(self, handle, mapped(handle, address.value, size))
        check(library().ferry_alloc_gpu(self._handle, gpu, size, ctypes.byref(struct), *outputs))
        spare_at_exit(handle)
        return Region(self, handle, OnGPU(address.value or 0, size), on_gpu=True)

    def register(self, buffer: Any, **options: Unpack[RegionOptions]) -> Region:
        """Makes a region of any contiguous buffer, array or tensor. A read-only one gets only the rights to read.

        On a GPU it takes a CUDA tensor, or anything with `__cuda_array_interface__`. If that names a stream, it waits for it.

        >>> with ferry.Agent() as agent:
        ...     agent.register(np.zeros(1024, np.float32), prot=ferry.Prot.READ_ONLY).key.size
        4096
        """
        memory = buffer_of(buffer)
        if not memory.writable and options.setdefault("prot", Prot.READ_ONLY) & ~Prot.READ_ONLY:
            raise InvalidError("ferry: the buffer is read-only, and prot has a right to write")
        if memory.stream is not None and memory.size > 0:
            self._await_maker(memory, Work(STREAM, unsigned(memory.stream, "the stream")))
        return self._register(memory, options)

    def _register(self, memory: Buffer, options: RegionOptions) -> Region:
        handle, struct = Handle(keep=memory), options_struct(options)
        register = library().ferry_register_gpu if memory.on_gpu else library().ferry_register
        check(register(self._handle, memory.address, memory.size, ctypes.byref(struct), ctypes.byref(handle)))
        return Region(self, handle, on_gpu=memory.on_gpu)

    def _await_maker(self, memory: Buffer, work: Work) -> None:
        """Reads a byte after the work. That finds the GPU of a default stream, and Ctrl-C ends the wait."""
        with self._register(memory._replace(size=1), {}) as first, self.register(bytearray(1)) as scratch:
            self.self.read(scratch, first, after=work)

    def open_file(
        self,
        file: str | os.PathLike[str] | int | IO[bytes],
        *,
        size: int = 0,
        create: bool = False,
        direct: bool = False,
        io_uring: bool = True,
        durable: bool = False,
        depth: int = 0,
        **options: Unpack[RegionOptions],
    ) -> Region:
        """Makes a region of a path, a descriptor or an open file. docs/files.md has the options.

        >>> with ferry.Agent() as agent, agent.open_file("weights", size=5, create=True) as file:
        ...     agent.self.write(agent.register(b"bytes"), file)
        >>> ferry.stat_files(["weights", "absent"])
        [5, None]
        """
        flags = _flags.CREATE * create | _flags.DIRECT * direct | _flags.NO_IO_URING * (not io_uring) | _flags.DURABLE * durable
        handle, struct = Handle(), _store_options(options, size, flags, depth)
        if isinstance(file, str | os.PathLike):
            status = library().ferry_file_open(self._handle, text(file), ctypes.byref(struct), ctypes.byref(handle))
        else:
            descriptor = signed(file if isinstance(file, int) else file.fileno(), "descriptor", 32)
            status = library().ferry_file_from_descriptor(self._handle, descriptor, ctypes.byref(struct), ctypes.byref(handle))
        check(status)
        return Region(self, handle)

    @blocking
    def open_object(
        self,
        bucket: Bucket,
        key: str,
        *,
        size: int = 0,
        any_length: bool = False,
        depth: int = 0,
        timeout: float | None = None,
        **options: Unpack[RegionOptions],
    ) -> Region:
        """Makes a region of an object. With a size it waits for nothing. docs/objects.md has the options."""
        handle, struct = Handle(keep=bucket), _store_options(options, size, _flags.ANY_LENGTH * any_length, depth)
        arguments = self._handle, bucket._open(), text(key), ctypes.byref(struct), ctypes.byref(handle)
        Pending[None](self, memory=handle)._start(library().ferry_object_open, *arguments).wait(timeout)
        return Region(self, handle)

    def start_next_notification(self) -> Pending[Notification]:
        """Starts `next_notification`, and doesn't wait."""
        with contextlib.suppress(IndexError):
            sender, data = self._rescued.popleft()
            return Pending(self, lambda: Notification(self._peer_with(sender), data))
        arrival = _Arrival(self)
        return arrival._start(library().ferry_next_notification, self._handle, ctypes.byref(arrival.raw), succeeded=arrival.take)

    @blocking
    def next_notification(self, timeout: float | None = None) -> Notification:
        """Takes the next notification, from any peer."""
        return self.start_next_notification().wait(timeout)

    def try_notification(self) -> Notification | None:
        """Takes a notification that has arrived, or gives None."""
        with contextlib.suppress(IndexError):
            sender, data = self._rescued.popleft()
            return Notification(self._peer_with(sender), data)
        arrival = _Arrival(self)
        status = library().ferry_try_notification(self._handle, ctypes.byref(arrival.raw))
        if status == WOULD_BLOCK:
            return None
        check(status)
        return arrival._outcome()

    def metrics(self) -> dict[str, Any]:
        """Gives the counters of docs/metrics.md, under the keys that docs/c.md lists."""
        return dict(json.loads(ask_text(library().ferry_agent_metrics, self._handle)))

    def start_close(self) -> Pending[None]:
        """Starts `close`, and doesn't wait."""
        return self._lifetime.start_close()

    @blocking
    def close(self, timeout: float | None = None) -> None:
        """Sends what is queued, ends the operations and revokes the regions. After an error the buffers stay alive."""
        self.start_close().wait(timeout)

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _store_options(region: RegionOptions, size: int, flags: int, depth: int) -> _structs.StoreOptions:
    return _structs.StoreOptions(options_struct(region), signed(size, "size"), flags, signed(depth, "depth", 32))
