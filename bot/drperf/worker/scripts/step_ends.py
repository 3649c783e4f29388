"""Noticing the end of a training step: by the optimizers, or by the function that `step` names."""

from __future__ import annotations

import ast
import functools
import inspect
import os
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from ..exceptions import ScriptFailed
from .patching import after_import, replace_everywhere
from .program import Program

_RETIRED = 20  # steps of another optimizer, in which one has made none
_WRAPPER = "_drperf_ends_a_step"


class StepEnds:
    """Calls `on_step` with the innermost frame, in the one thread and process that steps first."""

    def __init__(self, program: Program, on_step: Callable[[FrameType], None]) -> None:
        self._program, self._on_step = program, on_step
        self._pid, self._thread = os.getpid(), 0
        self._cycle = Cycle()
        self._depth = 0
        place, _, self._function = (program.step or "").rpartition(":")
        self._module = place.removesuffix(".py").replace("/", ".")

    def install(self) -> None:
        if not self._function:
            after_import("torch", self._hook_optimizers)
        elif not self._is_in_main:
            after_import(self._module, self.wrap_in)

    def edit_main(self, tree: ast.Module) -> None:
        """A script has run by the time that its functions could be replaced, so decorate them."""
        if not self._is_in_main:
            return
        found = _definitions(tree, self._function.split("."))
        if not found:
            raise self._missing()
        vars(sys.modules["__main__"])[_WRAPPER] = self._wrapped
        for node in found:
            first = [*node.decorator_list, node][0]
            node.decorator_list.insert(0, ast.copy_location(ast.Name(_WRAPPER, ast.Load()), first))

    def wrap_in_main(self, main_globals: dict[str, Any]) -> None:
        """For a rank that `multiprocessing` has started, and that has the script's functions."""
        if self._is_in_main:
            main = ModuleType("__main__")
            vars(main).update(main_globals)
            self.wrap_in(main)
            top = self._function.partition(".")[0]
            main_globals[top] = getattr(main, top)

    def wrap_in(self, module: ModuleType) -> None:
        *above, name = self._function.split(".")
        try:
            owner = functools.reduce(getattr, above, module)
            wrapped = self._wrapped(inspect.getattr_static(owner, name))
        except AttributeError:
            raise self._missing() from None
        if above:
            setattr(owner, name, wrapped)
        else:
            replace_everywhere(module, name, wrapped)

    @property
    def _is_in_main(self) -> bool:
        path = Path(*self._module.split(".")).as_posix()
        is_script = str(self._program.file).endswith((f"/{path}.py", f"/{path}/__main__.py"))
        return bool(self._function) and (self._module == "__main__" or is_script)

    def _missing(self) -> ScriptFailed:
        return ScriptFailed(f"`step` names {self._function}, which {self._module} does not define.")

    def _wrapped(self, function: Any) -> Any:
        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(self._wrapped(function.__func__))

        ended = _uncompiled(self._ended) if "torch._dynamo" in sys.modules else self._ended

        @functools.wraps(function)
        def step(*args: Any, **kwargs: Any) -> Any:
            self._depth += 1
            try:
                result = function(*args, **kwargs)
            finally:
                self._depth -= 1
            if not self._depth:
                ended()
            return result

        return step

    def _hook_optimizers(self, torch: ModuleType) -> None:
        module: Any = sys.modules.get("torch.optim.optimizer")
        if hasattr(module, "register_optimizer_step_post_hook"):  # from torch 2.0
            module.register_optimizer_step_post_hook(_uncompiled(self._stepped))

    def _stepped(self, optimizer: object, *_: object) -> None:
        if not _is_nested(sys._getframe()) and self._cycle.is_completed_by(optimizer):
            self._ended()

    def _ended(self) -> None:
        if os.getpid() == self._pid:
            self._thread = self._thread or threading.get_ident()
            if self._thread == threading.get_ident():
                self._on_step(sys._getframe())


class Cycle:
    """A step has ended once every optimizer that is in use has stepped, however often."""

    def __init__(self) -> None:
        self._steps: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def is_completed_by(self, optimizer: object) -> bool:
        steps = self._steps
        steps[optimizer] = made = steps.get(optimizer, 0) + 1
        if made < _RETIRED and not all(steps.values()):
            return False
        self._steps = weakref.WeakKeyDictionary({each: 0 for each, n in steps.items() if n})
        return True


def _is_nested(frame: FrameType | None) -> bool:
    """Whether the step is made inside another, as by a wrapper or through `super()`."""
    depth = 0
    while frame is not None:
        code = frame.f_code
        depth += code.co_name == "wrapper" and code.co_filename.endswith("optim/optimizer.py")
        frame = frame.f_back
    return depth > 1


def _uncompiled(function: Callable[..., None]) -> Callable[..., None]:
    """`torch.compile` must not trace into us, where it meets a step."""
    disable = getattr(sys.modules.get("torch"), "_disable_dynamo", None)
    return disable(lambda *args: function(*args)) if disable else function


def _definitions(node: ast.AST, path: list[str]) -> list[ast.FunctionDef]:
    found = []
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.FunctionDef, ast.ClassDef)):
            found += _definitions(child, path)
        elif child.name == path[0] and path[1:]:
            found += _definitions(child, path[1:])
        elif child.name == path[0] and isinstance(child, ast.FunctionDef):
            found.append(child)
    return found
