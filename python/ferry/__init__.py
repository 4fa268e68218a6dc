"""Moves bytes between the memory, GPUs and storage of processes, on one host or many.

docs/python.md is the manual. `ferry.nixl` has NIXL's API. Every `timeout` is in seconds, and None means none.

>>> with ferry.Agent() as owner, ferry.Agent() as reader:  # usually in two processes
...     _ = owner.register(b"weights", name="model")
...     peer, copy = reader.connect(owner.ticket), bytearray(7)
...     peer.read(reader.register(copy), peer.lookup("model"))
>>> copy
bytearray(b'weights')
"""

from ferry._agent import Agent
from ferry._errors import (
    AuthError,
    BusyError,
    CancelledError,
    ClosedError,
    DeadlineError,
    Error,
    ForkedError,
    InvalidError,
    LimitError,
    NotFoundError,
    OutOfRangeError,
    PeerLostError,
    PermissionDeniedError,
    StaleError,
    TruncatedError,
    UnreachableError,
)
from ferry._key import Key, Prot, Span
from ferry._list import Blocks, List
from ferry._peer import AtomicOp, Notification, Peer
from ferry._pending import Pending
from ferry._receiver import EXACT, RecvInfo
from ferry._region import Region, RegionOptions
from ferry._routes import Cost, Memory, Query, Rail, Reachability, costs
from ferry._storage import Bucket, stat_files
from ferry._transfer import Estimate, Stats, Transfer

__version__ = "0.1.0"

__all__ = [
    "EXACT",
    "Agent",
    "AtomicOp",
    "AuthError",
    "Blocks",
    "Bucket",
    "BusyError",
    "CancelledError",
    "ClosedError",
    "Cost",
    "DeadlineError",
    "Error",
    "Estimate",
    "ForkedError",
    "InvalidError",
    "Key",
    "LimitError",
    "List",
    "Memory",
    "NotFoundError",
    "Notification",
    "OutOfRangeError",
    "Peer",
    "PeerLostError",
    "Pending",
    "PermissionDeniedError",
    "Prot",
    "Query",
    "Rail",
    "Reachability",
    "RecvInfo",
    "Region",
    "RegionOptions",
    "Span",
    "StaleError",
    "Stats",
    "Transfer",
    "TruncatedError",
    "UnreachableError",
    "costs",
    "stat_files",
]
