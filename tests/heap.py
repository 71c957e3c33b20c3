"""What glibc's allocator has handed out. Unlike resident memory, it shows a leak of a few bytes."""

import ctypes

LIBC = ctypes.CDLL(None)
_COUNTS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _Info(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in _COUNTS.split()]


def allocated_bytes():
    LIBC.mallinfo2.restype = _Info
    info = LIBC.mallinfo2()
    return info.uordblks + info.hblkhd
