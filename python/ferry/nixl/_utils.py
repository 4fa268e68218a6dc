"""Raw memory, for NIXL's examples and tests."""

import ctypes

__all__ = ["ba_buf", "free_passthru", "malloc_passthru", "verify_transfer"]


def malloc_passthru(size: int, /) -> int:
    """Gives the address of new memory from malloc."""
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    address: int | None = malloc(ctypes.c_size_t(size))
    if address is None:
        raise MemoryError(f"no memory for {size} bytes")
    return address


def free_passthru(address: int, /) -> None:
    """Frees memory from malloc_passthru."""
    ctypes.CDLL(None).free(ctypes.c_void_p(address))


def ba_buf(address: int, size: int, /) -> None:
    """Fills memory with the byte 0xba."""
    ctypes.memset(address, 0xBA, size)


def verify_transfer(first: int, second: int, size: int, /) -> None:
    """Raises AssertionError unless the bytes at two addresses are equal."""
    if ctypes.string_at(first, size) != ctypes.string_at(second, size):
        raise AssertionError(f"the {size} bytes at {first:#x} and {second:#x} differ")
