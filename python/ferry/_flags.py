"""The flags of ferry.h."""

SYNC = 1 << 4

SYMMETRIC = 1 << 8
FIXED = 1 << 9
LAZY = 1 << 10
PREFAULT = 1 << 11
LOCK = 1 << 12
HUGE_NEVER = 1 << 13
HUGE_REQUIRE = 1 << 14

CREATE = 1 << 16
DIRECT = 1 << 17
NO_IO_URING = 1 << 18
DURABLE = 1 << 19
ANY_LENGTH = 1 << 20

SHAREABLE = 1 << 24
PREPARED = 1 << 25
PINNED = 1 << 26
HUGE_PAGES = 1 << 27
