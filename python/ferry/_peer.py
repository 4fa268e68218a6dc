"""Sessions with other agents."""

from __future__ import annotations

import ctypes
import dataclasses
import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from ferry import _flags, _structs
from ferry._buffers import host_buffer_of
from ferry._errors import Error, InvalidError
from ferry._key import Key, form_of
from ferry._library import Table, ask_text, error, library, signed, text, unsigned
from ferry._list import List, Side
from ferry._pending import Pending, blocking
from ferry._pickling import portable
from ferry._receiver import Receiver
from ferry._routes import Cost, Query, Rail, Reachability, costs_at, rails_of, routes_in
from ferry._transfer import Transfer

if TYPE_CHECKING:
    from ferry._agent import Agent


@portable
class AtomicOp(enum.IntEnum):
    """What `Peer.atomic` does to a word."""

    ADD = 1
    AND = 2
    OR = 3
    XOR = 4
    SWAP = 5
    COMPARE_AND_SWAP = 6


@dataclasses.dataclass(frozen=True)
class Notification:
    """The `data` that a `peer` has sent, with `Peer.notify` or with a run."""

    peer: Peer
    data: bytes


class Peer(Receiver):
    """One session, in both directions, from `Agent.connect`. Its loss is final, and `connect` then gives a new one."""

    def __init__(self, agent: Agent, handle: int) -> None:
        self._agent, self._number = agent, handle
        self._name = ask_text(library().ferry_name, handle)

    @property
    def name(self) -> str:
        """The name of the agent at the other end."""
        return self._name

    @property
    def _handle(self) -> int:
        return self._number

    def _peer_with(self, handle: int) -> Peer:
        return self

    def __repr__(self) -> str:
        return f"<ferry.Peer {self.name!r}>"

    @property
    def error(self) -> Error | None:
        """Why the session has ended, or None while it lives."""
        status = library().ferry_peer_error(self._number)
        return error(status) if status else None

    def watch(self) -> Pending[None]:
        """Ends with the session, and with its error."""
        return Pending[None](self)._start(library().ferry_peer_watch, self._number)

    def start_lookup(self, name: str) -> Pending[Key]:
        """Starts `lookup`, and doesn't wait."""
        key = _structs.Key()
        pending = Pending(self, lambda: Key(form_of(key)), key)
        return pending._start(library().ferry_lookup, self._number, text(name), ctypes.byref(key))

    @blocking
    def lookup(self, name: str, *, timeout: float | None = None) -> Key:
        """Gives the key of the peer's region of that name."""
        return self.start_lookup(name).wait(timeout)

    def start_prepare(self, block_list: List, /) -> Pending[None]:
        """Starts `prepare`, and doesn't wait."""
        return Pending[None](self)._start(library().ferry_prepare, self._number, block_list._handle)

    @blocking
    def prepare(self, block_list: List, /, *, timeout: float | None = None) -> None:
        """Checks that the peer holds the list's keys, and takes the cost of first use off the first transfer."""
        self.start_prepare(block_list).wait(timeout)

    def start_routes(self) -> Pending[dict[str, Reachability]]:
        """Starts `routes`, and doesn't wait."""
        table = Table()
        pending = Pending(self, lambda: routes_in(table), table)
        return pending._start(library().ferry_peer_routes, self._number, *table.outputs())

    @blocking
    def routes(self, timeout: float | None = None) -> dict[str, Reachability]:
        """Says of every route whether it leads to the peer. One that does may still not reach a given region."""
        return self.start_routes().wait(timeout)

    def rails(self) -> list[Rail]:
        """Gives the pairs of NICs over which large transfers are spread. There are none within a host."""
        return rails_of(self._number)

    def costs(self, query: Query) -> dict[str, Cost]:
        """Prices a query on every route, by the links to this peer and the transfers so far."""
        return costs_at(self._number, query)

    def transfer(self, op: Literal["read", "write"], local: Side, remote: Side, *, routes: str | Iterable[str] = "") -> Transfer:
        """Makes a transfer that can be run again and again. Blocks pair up in order, so their counts and lengths must match.

        `routes` demands routes or, after a ^, forbids them: "rdma", "shm, ^shm/cma". If none of them leads to a
        region, this or the run raises `UnreachableError`.

        >>> mine = bytearray(4)
        >>> with ferry.Agent() as owner, ferry.Agent() as reader:
        ...     blocks = ferry.List([ferry.Span(owner.register(b"aabbcc").key, 0, 2, stride=2, count=3)])
        ...     local = ferry.List([ferry.Span(reader.register(mine).key, 0, 2, stride=2, count=2)])
        ...     transfer = reader.connect(owner.ticket).transfer("read", local, blocks.pick([2, 0]))
        ...     transfer.run(timeout=5)
        ...     mine, transfer.stats().bytes
        (bytearray(b'ccaa'), 4)
        """
        return Transfer(self, op, local, remote, routes)

    def start_read(self, local: Side, remote: Side, *, notify: bytes = b"", after: object = None) -> Pending[None]:
        """Starts `read`, and doesn't wait."""
        return Transfer(self, "read", local, remote).post(notify=notify, after=after)

    @blocking
    def read(self, local: Side, remote: Side, *, notify: bytes = b"", timeout: float | None = None, after: object = None) -> None:
        """Copies the remote blocks into the local ones. `Transfer.post` explains `after`."""
        self.start_read(local, remote, notify=notify, after=after).wait(timeout)

    def start_write(self, local: Side, remote: Side, *, notify: bytes = b"", after: object = None) -> Pending[None]:
        """Starts `write`, and doesn't wait."""
        return Transfer(self, "write", local, remote).post(notify=notify, after=after)

    @blocking
    def write(
        self, local: Side, remote: Side, *, notify: bytes = b"", timeout: float | None = None, after: object = None
    ) -> None:
        """Copies the local blocks into the remote ones. `Transfer.post` explains `after`."""
        self.start_write(local, remote, notify=notify, after=after).wait(timeout)

    def start_notify(self, data: Any) -> Pending[None]:
        """Starts `notify`, and doesn't wait."""
        memory = host_buffer_of(data)
        return Pending[None](self, memory=memory)._start(library().ferry_notify, self._number, memory.address, memory.size)

    @blocking
    def notify(self, data: Any, *, timeout: float | None = None) -> None:
        """Sends up to 1 MiB, which arrives once and in order.

        >>> with ferry.Agent("a") as a, ferry.Agent() as b:
        ...     a.connect(b.ticket).notify(b"ready")
        ...     b.next_notification(timeout=5)
        Notification(peer=<ferry.Peer 'a'>, data=b'ready')
        """
        self.start_notify(data).wait(timeout)

    def start_send(self, tag: int, data: Any, *, sync: bool = False) -> Pending[None]:
        """Starts `send`, and doesn't wait."""
        memory = host_buffer_of(data)
        arguments = self._number, unsigned(tag, "tag"), memory.address, memory.size, _flags.SYNC if sync else 0
        return Pending[None](self, memory=memory)._start(library().ferry_send, *arguments)

    @blocking
    def send(self, tag: int, data: Any, *, sync: bool = False, timeout: float | None = None) -> None:
        """Sends a tagged message, and returns when the data may be reused or, with `sync`, once a receive has taken it.

        On one host, a message of 4 KiB or more that lies in memory from `Agent.alloc` which peers may read can give
        the receiver that region's key.

        >>> buffer = bytearray(64)
        >>> with ferry.Agent() as a, ferry.Agent() as b:
        ...     a.connect(b.ticket).send(7, b"hello")
        ...     buffer[: b.recv(7, buffer, timeout=5).length]
        bytearray(b'hello')
        """
        self.start_send(tag, data, sync=sync).wait(timeout)

    def start_atomic(
        self, op: AtomicOp, key: Key, offset: int, operand: int, *, expected: int | None = None, bits: Literal[32, 64] = 64
    ) -> Pending[int]:
        """Starts `atomic`, and doesn't wait."""
        if bits not in (32, 64):
            raise InvalidError(f"ferry: an atomic has 32 or 64 bits, and not {bits}")
        if (op == AtomicOp.COMPARE_AND_SWAP) == (expected is None):
            raise InvalidError("ferry: COMPARE_AND_SWAP takes an expected value, and no other atomic does")
        old = ctypes.c_uint64()
        word = ctypes.byref(key._struct), signed(offset, "offset")
        values = unsigned(operand, "operand", bits), unsigned(expected or 0, "expected value", bits)
        pending = Pending(self, lambda: old.value, old)
        return pending._start(library().ferry_atomic, self._number, AtomicOp(op), bits, *word, *values, ctypes.byref(old))

    @blocking
    def atomic(
        self,
        op: AtomicOp,
        key: Key,
        offset: int,
        operand: int,
        *,
        expected: int | None = None,
        bits: Literal[32, 64] = 64,
        timeout: float | None = None,
    ) -> int:
        """Changes an aligned word of the peer's, and returns what it held, without a sign.

        >>> word = np.array([41], np.uint64)
        >>> with ferry.Agent() as owner, ferry.Agent() as user:
        ...     user.connect(owner.ticket).atomic(ferry.AtomicOp.ADD, owner.register(word).key, 0, 1), int(word[0])
        (41, 42)
        """
        return self.start_atomic(op, key, offset, operand, expected=expected, bits=bits).wait(timeout)

    def fetch_add(self, key: Key, offset: int, delta: int, *, timeout: float | None = None) -> int:
        """Is `atomic` with ADD, on 64 bits."""
        return self.atomic(AtomicOp.ADD, key, offset, delta, timeout=timeout)

    def start_flush(self) -> Pending[None]:
        """Starts `flush`, and doesn't wait."""
        return Pending[None](self)._start(library().ferry_flush, self._number)

    @blocking
    def flush(self, timeout: float | None = None) -> None:
        """Returns once every earlier write has landed or never will, and every earlier message is queued at the peer."""
        self.start_flush().wait(timeout)

    def start_close(self) -> Pending[None]:
        """Starts `close`, and doesn't wait."""
        pending = Pending[None](self)
        return pending if self.error else pending._start(library().ferry_peer_close, self._number)

    @blocking
    def close(self, timeout: float | None = None) -> None:
        """Sends what is queued, and ends the session for both sides."""
        self.start_close().wait(timeout)

    def __enter__(self) -> Peer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
