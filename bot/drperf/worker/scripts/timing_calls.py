"""Standing in for the functions that scripts time with: torch's, Triton's and Inductor's.

Each is replaced once and for good, since helpers keep what they have imported. It does what it
always did unless somebody is `listening`.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any

from .patching import after_import, replace_everywhere

_MILLISECONDS = 1.0  # what every stand-in says, which a script can divide by
_TIMER_METHODS = ("timeit", "blocked_autorange", "adaptive_autorange")
_BENCHMARKER_METHODS = ("benchmark_cpu", "benchmark_gpu", "benchmark_gpu_with_cuda_graph")
_TUNING_MODULE = re.compile(
    r"(^|\.)_?(auto_?)?tun(e|er|ing)(\.|_|$)|^torch\._dynamo\.convert_frame"
)
_TUNING_FUNCTION = re.compile(r"_*(auto_?)?tune(_|$)")
_OF_INDUCTOR = "torch._inductor."
_INDUCTORS_TIMERS = ("torch._inductor.runtime.benchmarking", "torch._inductor.utils")


@dataclass(frozen=True)
class TimingCall:
    frame: FrameType  # that made it
    timer: Any = None  # a `torch.utils.benchmark.Timer`, or else:
    function: Any = None
    grads: Any = None  # tensors whose gradient is dropped before each call
    sweep: tuple[str, dict[str, Any]] | None = None  # `perf_report`'s plot, and the point in it


class _State:
    listener: Callable[[TimingCall], object] | None = None
    sweep: tuple[str, dict[str, Any]] | None = None


@contextlib.contextmanager
def listening(listener: Callable[[TimingCall], object] | None) -> Iterator[None]:
    """In here, timing calls go to `listener`, time nothing and return a made-up result."""
    _install()
    earlier, _State.listener = _State.listener, listener
    try:
        yield
    finally:
        _State.listener = earlier


@functools.cache
def _install() -> None:
    after_import("torch.utils.benchmark", _patch_timer)
    after_import("triton.testing", _patch_triton)
    after_import("torch._inductor.runtime.benchmarking", _patch_benchmarkers)
    after_import("torch._inductor.utils", _patch_functions)


def _patch_timer(module: ModuleType) -> None:
    def answer(given: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        timer = next(iter(given.values()))
        times = [_MILLISECONDS / 1000] * 4
        made_up = module.Measurement(number_per_run=1, raw_times=times, task_spec=timer._task_spec)
        return {"timer": timer}, made_up

    for name in _TIMER_METHODS:
        if original := getattr(module.Timer, name, None):
            setattr(module.Timer, name, _standing_in(original, answer))


def _patch_triton(module: ModuleType) -> None:
    _patch_functions(module)
    if perf_report := getattr(module, "perf_report", None):

        @functools.wraps(perf_report)
        def sweeping(benchmarks: Any) -> Callable[[Any], Any]:
            return lambda function: _with_own_run(
                perf_report(benchmarks)(function), benchmarks, function
            )

        replace_everywhere(module, "perf_report", sweeping)


def _patch_functions(module: ModuleType) -> None:
    for name, original in list(vars(module).items()):
        if name.startswith("do_bench") and callable(original):
            replace_everywhere(module, name, _standing_in(original, _answer_for_a_function))


def _patch_benchmarkers(module: ModuleType) -> None:
    for kind in (each for each in vars(module).values() if isinstance(each, type)):
        for name in vars(kind).keys() & _BENCHMARKER_METHODS:
            setattr(kind, name, _standing_in(vars(kind)[name], _answer_for_a_method))


def _answer_for_a_function(given: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    call = {"function": next(iter(given.values())), "grads": given.get("grad_to_none")}
    if (quantiles := given.get("quantiles")) is not None:
        return call, [_MILLISECONDS] * len(quantiles) if len(quantiles) > 1 else _MILLISECONDS
    return call, [_MILLISECONDS] * 4 if given.get("return_mode") == "all" else _MILLISECONDS


def _answer_for_a_method(given: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Inductor's benchmarkers give one figure, whatever quantiles are asked for."""
    _, function, *_ = given.values()
    given = {"fn": function, **given.get("kwargs", {}), **given, "quantiles": None}
    if isinstance(function, tuple):  # the base class takes `*args`
        given["fn"] = function[0]
    return _answer_for_a_function(given)


def _standing_in(original: Any, answer: Callable[[dict[str, Any]], Any]) -> Any:
    @functools.wraps(original)  # Inductor reads `do_bench`'s signature
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        listener, caller = _State.listener, sys._getframe(1)
        if listener is None or _is_tuning(caller):
            with listening(None) if listener else contextlib.nullcontext():
                return original(*args, **kwargs)
        call, made_up = answer(inspect.signature(original).bind(*args, **kwargs).arguments)
        with listening(None):  # what is timed may tune itself
            listener(TimingCall(caller, sweep=_State.sweep, **call))
        return made_up

    return stand_in


def _is_tuning(frame: FrameType | None) -> bool:
    """An autotuner that got the same time for every candidate would pick the first."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        compiles = module.startswith(_OF_INDUCTOR) and module not in _INDUCTORS_TIMERS
        if compiles or _TUNING_MODULE.search(module):
            return True
        if _TUNING_FUNCTION.match(frame.f_code.co_name):
            return True
        frame = frame.f_back
    return False


def _with_own_run(mark: Any, benchmarks: Any, function: Any) -> Any:
    """Triton's own needs matplotlib and pandas, and would save or show the made-up figures."""
    original = mark.run

    def run(
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str = "",
        return_df: bool = False,
        **kwargs: Any,
    ) -> Any:
        if _State.listener is None:
            return original(show_plots, print_data, save_path, return_df, **kwargs)
        passed = {k: v for k, v in kwargs.items() if k not in ("diff_col", "save_precision")}
        is_single = hasattr(benchmarks, "x_vals")
        tables = [_sweep(b, function, passed) for b in ([benchmarks] if is_single else benchmarks)]
        if not return_df:
            return None
        frames = [import_module("pandas").DataFrame(table) for table in tables]
        return frames[0] if is_single else frames

    mark.run = run
    return mark


def _sweep(plot: Any, function: Any, passed: dict[str, Any]) -> list[dict[str, Any]]:
    table = []
    for x in plot.x_vals:
        values = x if isinstance(x, (list, tuple)) else [x] * len(plot.x_names)
        row = dict(point := dict(zip(plot.x_names, values)))
        for line, label in zip(plot.line_vals, plot.line_names):
            point[plot.line_arg] = line
            _State.sweep = plot.plot_name or function.__name__, dict(point)
            try:
                result = function(**point, **plot.args, **passed)
            finally:
                _State.sweep = None
            figure = result[0] if isinstance(result, (list, tuple)) else result
            row[f"{label} ({getattr(plot, 'ylabel', '')})"] = figure
        table.append(row)
    return table
