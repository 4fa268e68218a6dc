"""The structs of ferry.h."""

from ctypes import Structure, c_char, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p


class Pending(Structure):
    _fields_ = (("handle", c_uint64), ("status", c_int32), ("reserved", c_uint64 * 2))


class Config(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "listen", "secret", "transports", "log", "metrics")),
        ("peer_timeout_ns", c_int64),
        ("copy_threads", c_int64),
        *((name, c_char_p) for name in ("rdma_devices", "rdma_gid")),
        *((name, c_int64) for name in ("rdma_lid", "rdma_mtu", "rdma_traffic_class", "rdma_service_level")),
        *((name, c_char_p) for name in ("interfaces", "advertise", "socket_dir")),
        *((name, c_int64) for name in ("encrypt", "checksums")),
        *((name, c_char_p) for name in ("tls_cert", "tls_key", "tls_ca")),
        ("reserved", c_uint64 * 16),
    )


class Key(Structure):
    _fields_ = (("length", c_uint8), ("bytes", c_uint8 * 63))


class RegionOptions(Structure):
    _fields_ = (("name", c_char_p), ("address", c_void_p), ("prot", c_uint32), ("flags", c_uint32), ("reserved", c_uint64 * 8))


class StoreOptions(Structure):
    _fields_ = (("region", RegionOptions), ("size", c_int64), ("flags", c_uint32), ("depth", c_int32), ("reserved", c_uint64 * 8))


class Blocks(Structure):
    _fields_ = (
        ("list", c_uint64),
        ("index_size", c_size_t),
        ("index", c_void_p),
        ("count", c_size_t),
        ("reserved", c_uint64 * 2),
    )


class Request(Structure):
    _fields_ = (("op", c_int), ("local", Blocks), ("remote", Blocks), ("routes", c_char_p), ("reserved", c_uint64 * 8))


class Rejection(Structure):
    _fields_ = (("route", c_char_p), ("reason", c_char_p), ("reserved", c_uint64 * 4))


class Estimate(Structure):
    _fields_ = (("duration_ns", c_int64), ("margin_ns", c_int64), ("route", c_char * 64), ("reserved", c_uint64 * 8))


class Stats(Structure):
    _fields_ = (
        *((name, c_int64) for name in ("bytes", "total", "elapsed_ns")),
        ("route", c_char * 64),
        ("reserved", c_uint64 * 8),
    )


class Reachability(Structure):
    _fields_ = (("route", c_char_p), ("reason", c_char_p), ("reachable", c_int), ("reserved", c_uint64 * 4))


class Rail(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("route", "name", "reason")),
        ("up", c_int),
        ("bytes_per_second", c_double),
        ("bytes", c_int64),
        ("reserved", c_uint64 * 4),
    )


class Memory(Structure):
    _fields_ = (("kind", c_uint32), ("distance", c_uint32), ("flags", c_uint32), ("reserved", c_uint64 * 2))


class Query(Structure):
    _fields_ = (
        ("op", c_int),
        *((name, c_int64) for name in ("blocks", "block_size")),
        *((name, Memory) for name in ("local", "remote")),
        ("reserved", c_uint64 * 8),
    )


class Cost(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("route", "reason")),
        *((name, c_int64) for name in ("duration_ns", "margin_ns", "latency_ns", "per_block_ns")),
        ("bytes_per_second", c_double),
        ("runs", c_int64),
        ("chosen", c_int),
        ("reserved", c_uint64 * 4),
    )


class Notification(Structure):
    _fields_ = (("sender", c_uint64), ("data", c_void_p), ("length", c_size_t), ("reserved", c_uint64 * 4))


class RecvInfo(Structure):
    _fields_ = (("sender", c_uint64), ("tag", c_uint64), ("length", c_size_t), ("reserved", c_uint64 * 4))
