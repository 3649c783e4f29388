"""Watching a benchmark without changing what `torch.compile` has compiled."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

ENTERS_COMPILED_CODE = "compile_wrapper"


def kept_by_dynamo(name: str, default: Any = ()) -> Any:
    """One of its records. `default` stands in where it is not loaded, or has no such record."""
    return getattr(sys.modules.get("torch._dynamo.utils"), name, default)


def compiled_graphs() -> int:
    return int(kept_by_dynamo("counters", {}).get("stats", {}).get("unique_graphs", 0))


def hide_from_dynamo(*codes: CodeType) -> bool:
    """It would compile a tracer that runs inside compiled code. False until it is loaded."""
    module = sys.modules.get("torch._dynamo.eval_frame")
    if not hasattr(module, "skip_code"):
        return False
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    for code in codes:
        if hasattr(frames, "set_code_exec_strategy"):  # which hides all that it calls, too
            skip = frames._FrameAction.SKIP
            frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
        else:
            frames.skip_code(code)
    return True


def can_uncompile() -> bool:
    """Whether there are compiled functions, and this torch can run them as they are written."""
    return compiled_graphs() > 0 and hasattr(sys.modules["torch._dynamo"], "set_stance")


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """What has been compiled is set aside meanwhile, and stays as it is."""
    with contextlib.ExitStack() as stack:
        if can_uncompile():
            stack.enter_context(sys.modules["torch._dynamo"].set_stance("force_eager"))
        yield
