"""The bytes that the process's allocators have handed out, which residence only hints at."""

from __future__ import annotations

import ctypes
import os
import re
import sys

_MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


def allocated() -> int:
    """Each allocator counts as 0 where it cannot be asked."""
    return _by_malloc() + _in_small_objects()


def _find_mallinfo() -> object:
    libc = ctypes.CDLL(None)
    for name, number in (("mallinfo2", ctypes.c_size_t), ("mallinfo", ctypes.c_uint)):
        if function := getattr(libc, name, None):
            fields = [(field, number) for field in _MALLINFO.split()]
            function.restype = type(name, (ctypes.Structure,), {"_fields_": fields})
            return function
    return None


_mallinfo = _find_mallinfo()


def _by_malloc() -> int:
    """Numpy's arrays, torch's tensors and graphs, and Python's larger objects."""
    if not callable(_mallinfo):
        return 0
    totals = _mallinfo()
    return int(totals.uordblks + totals.hblkhd)


def _in_small_objects() -> int:
    """Python keeps these in pools of its own, and tells their size only to standard error."""
    if not (hasattr(sys, "_debugmallocstats") and hasattr(os, "memfd_create")):
        return 0
    with os.fdopen(os.memfd_create("statistics"), "rb") as file:
        errors = os.dup(2)
        try:
            os.dup2(file.fileno(), 2)
            sys._debugmallocstats()
        finally:
            os.dup2(errors, 2)
            os.close(errors)
        file.seek(0)
        found = re.search(rb"bytes in allocated blocks\s*=\s*([\d,]+)", file.read())
    return int(found[1].replace(b",", b"")) if found else 0
