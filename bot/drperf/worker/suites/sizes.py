"""How much memory an object holds, for asv's `mem_` benchmarks."""

from __future__ import annotations

import gc
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

_SHARED_BY_ALL = (type, ModuleType, BuiltinFunctionType)
_PARTS_BY_LAYOUT = {
    "torch.sparse_coo": ("_indices", "_values"),
    "torch.sparse_csr": ("crow_indices", "col_indices", "values"),
    "torch.sparse_bsr": ("crow_indices", "col_indices", "values"),
    "torch.sparse_csc": ("ccol_indices", "row_indices", "values"),
    "torch.sparse_bsc": ("ccol_indices", "row_indices", "values"),
}


def deep_size(root: object) -> int:
    """The bytes of `root` and all that it refers to, with the data of arrays and tensors."""
    seen: dict[object, object] = {}
    pending: list[Any] = [root]
    total = 0
    while pending:
        item = pending.pop()
        if id(item) in seen or isinstance(item, _SHARED_BY_ALL):
            continue
        seen[id(item)] = item
        if isinstance(item, FunctionType):  # its code and its globals are everyone's
            pending += item.__closure__ or ()
            continue
        total += sys.getsizeof(item, 0)
        pending += gc.get_referents(item)
        if _is_a(item, "numpy", "ndarray"):
            pending += [item.base, *_objects_in(item)]
        elif _is_a(item, "torch", "Tensor"):
            pending += _tensors_in(item)
            if str(item.layout) != "torch.strided":
                continue
            storage = item.untyped_storage()
            if (key := (str(item.device), storage.data_ptr())) not in seen:
                seen[key] = storage
                total += storage.nbytes()
    return total


def _objects_in(array: Any) -> list[object]:
    """What an array's elements refer to, which numpy does not tell the garbage collector."""
    if not array.dtype.hasobject:
        return []
    plain = sys.modules["numpy"].asarray(array)
    if fields := plain.dtype.names:
        return [each for field in fields for each in _objects_in(plain[field])]
    return list(plain.flat) if plain.dtype.kind == "O" else []


def _tensors_in(tensor: Any) -> list[object]:
    """Its gradient and, if it is sparse, its parts."""
    parts = [getattr(tensor, name)() for name in _PARTS_BY_LAYOUT.get(str(tensor.layout), ())]
    return [*parts, tensor.grad] if tensor.is_leaf else parts


def _is_a(item: object, module: str, name: str) -> bool:
    return isinstance(item, getattr(sys.modules.get(module), name, ()))
