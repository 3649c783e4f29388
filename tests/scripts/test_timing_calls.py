"""Triton's, Inductor's and torch's timing calls: their ids, and what the script gets back."""

from pathlib import Path

import pytest

from drperf.worker.scripts import text
from drperf.workspace.project.suite import find_suites
from in_process import NO_DEADLINE, executor, first_pair
from projects import make_repo, write

# The signatures are Triton 3.9's. With no GPU, its `do_bench` raises too.
TRITON = {
    "triton/__init__.py": "from . import testing",
    "triton/testing.py": """
        from types import SimpleNamespace as Benchmark
        def do_bench(fn, warmup=25, rep=100, grad_to_none=None, quantiles=None, return_mode="mean"):
            return -fn()
        def do_bench_cudagraph(fn, rep=20, grad_to_none=None, quantiles=None, return_mode="mean"):
            raise RuntimeError("no driver")
        class Mark:
            def run(self, *args, **kwargs): import matplotlib_is_missing
        def perf_report(benchmarks): return lambda fn: Mark()
    """,
    "triton/autotuner.py": """
        from .testing import do_bench
        def best(): return min([1, 3, 2], key=lambda n: do_bench(lambda: n))
    """,
}
HELPERS = """
    from torch.utils.benchmark import Timer
    from triton.testing import do_bench
    def micros(f, *args, **kwargs):
        given = {"f": f, "args": args, "kwargs": kwargs}
        return Timer("f(*args, **kwargs)", globals=given).blocked_autorange().mean * 1e6
    def forward(fn, *inputs, amp=False):
        def wrapper(*inputs): fn(*inputs)
        return Timer("fn_amp(*inputs)", globals={"fn_amp": wrapper, "inputs": inputs}).timeit(1)
    def cuda_micros(f, *args): return do_bench(lambda: f(*args), return_mode="median") * 1e3
"""
LIB = """
    import time, triton.autotuner
    def add(x): assert triton.autotuner.best() == 3
    def mul(x): {}
"""
SCRIPT = """
    import functools, inspect, sys, torch, triton, helpers, lib
    from torch.utils.benchmark import Timer
    from triton.testing import do_bench
    assert sys.argv[1:] == ["--sizes", "a b"]
    assert "quantiles" in inspect.signature(do_bench).parameters
    lib.add(None)

    @triton.testing.perf_report(triton.testing.Benchmark(
        x_names=["n"], x_vals=[2, 4], line_arg="op", line_vals=["add", "mul"],
        line_names=["A", "M"], plot_name="sweep", args={"rows": 3}))
    def sweep(n, op, rows):
        x = torch.ones(rows, n)
        median, low, high = do_bench(lambda: getattr(lib, op)(x), quantiles=[0.5, 0.2, 0.8])
        return 1 / median
    sweep.run(show_plots=True, save_path="plots")

    x = torch.ones(8)
    for _ in range(3):
        1 / do_bench(lambda: lib.add(x), quantiles=[0.5])
    for flag in (False, True):
        triton.testing.do_bench_cudagraph(functools.partial(lib.mul, x), return_mode="all")[0]
    for x in (torch.ones(2, 3), torch.ones(4, dtype=torch.float16)):
        helpers.micros(lib.add, x)
    helpers.forward(lib.mul, x)
    helpers.cuda_micros(lib.add, x)
    Timer("x + 1", globals=globals()).timeit(1)
    x = torch.ones(5)
    Timer("x + 1", globals=globals()).timeit(1)
    Timer("x + 1", globals=globals(), label="plus", sub_label="one").timeit(1)
    do_bench(lib.time.time); do_bench(lib.time.time)

    for dim in range(2):
        do_bench(lambda: x[None].log_softmax(dim))
    for _ in range(2):
        x = x.double()
        do_bench(x.sum)
    for f in (lambda: x * x, lambda: x - x):
        do_bench(f)

    weight = torch.ones(2, requires_grad=True)
    def backward():
        assert weight.grad is None
        weight.sum().backward()
    do_bench(backward, grad_to_none=[weight])
    assert weight.grad is not None
"""
IDS = [
    *("sweep[n=2, op=add]", "sweep[n=2, op=mul]", "sweep[n=4, op=add]", "sweep[n=4, op=mul]"),
    "lib.add(x)[x=8]",
    *("mul[flag=False, args=8]", "mul[flag=True, args=8]"),
    *("add[1 thread][x=2x3, args=2x3]", "add[1 thread][x=4 float16, args=4 float16]"),
    "mul[1 thread][inputs=4 float16]",
    "add[args=4 float16]",
    *("x + 1[1 thread][x=4 float16]", "x + 1[1 thread][x=5]", "plus[one, 1 thread]"),
    *("time#1/2", "time#2/2"),
    *("x[None].log_softmax(dim)[dim=0, x=5]", "x[None].log_softmax(dim)[dim=1, x=5]"),
    *("sum[_=0]", "sum[_=1]"),
    *("x * x[f=x * x, x=5 float64]", "x - x[f=x - x, x=5 float64]"),
    "backward[weight=2]",
]


def test_each_call_and_shape_is_a_row_that_outlasts_edits_and_gets_its_own_time(tmp_path):
    config = """scripts = ["ops.py --sizes 'a b'"]"""
    files = {**TRITON, "helpers.py": HELPERS, "ops.py": SCRIPT, "drperf.toml": config}
    edited = SCRIPT.replace("    x = torch.ones(8)", "\n    do_bench(list)\n    x = torch.ones(8)")
    head = {"lib.py": LIB.format("time.sleep(0.02)"), "ops.py": edited}
    repo = make_repo(tmp_path / "repo", {**files, "lib.py": LIB.format("pass")}, head)
    names = [f"ops.py::{name}" for name in IDS]
    with executor(repo) as runs:
        suite = runs.collect(together=True)
        assert (list(suite.base.benchmarks), suite.head.errors) == (names, {})
        assert suite.head.benchmarks.keys() - set(names) == {"ops.py::list"}
        times = [runs.run(first_pair(names[at]), NO_DEADLINE).time for at in (2, 3, 10, -1)]
    assert [min(each.head) > 0.02 for each in times] == [False, True, False, False]
    assert max(min(each.base) for each in times) < 0.02


ONCE = """
    import os, torch, lib
    from torch.utils.benchmark import Timer
    os.makedirs("results")
    torch.library.define("demo::op", "(Tensor x) -> Tensor")
    y = lib.prepare(torch.ones(3))
    Timer("lib.work(y)", globals=globals()).timeit(1)
"""


def test_a_script_that_can_run_only_once_is_compared_even_if_head_changes_its_inputs(tmp_path):
    lib = "import time\ndef prepare(x): return x.{}()\ndef work(y): time.sleep({})"
    files = {"bench.py": ONCE, "lib.py": lib.format("float", 0)}
    repo = make_repo(tmp_path / "repo", files, {"lib.py": lib.format("double", 0.02)})
    with executor(repo) as runs:
        (name,) = runs.collect(together=True).names()
        times = runs.run(first_pair(name), NO_DEADLINE).time
    assert name == "bench.py::lib.work(y)[1 thread][y=3 float64]"
    assert min(times.base) < 0.02 < min(times.head)


INDUCTOR = """
    import torch
    from torch._inductor.runtime.benchmarking import benchmarker
    from torch._inductor.utils import do_bench_using_profiling
    x = torch.ones(3)
    1 / benchmarker.benchmark_gpu(lambda: x + 1, quantiles=[0.2, 0.8])
    1 / benchmarker.benchmark_cpu(lambda: x + 2)
    1 / benchmarker.benchmark(torch.neg, (x,), {})
    1 / do_bench_using_profiling(lambda: x + 3)
"""


def test_inductors_benchmarkers_are_found_and_a_script_that_cannot_run_here_is_no_failure(tmp_path):
    absent = "from flash.testing import do_bench\ndo_bench(print)"
    files = {"benchmarks/ops.py": INDUCTOR, "benchmarks/other.py": absent}
    with executor(make_repo(tmp_path / "repo", files, {})) as runs:
        head = runs.pool.listing(runs.pool.workspace.tree("head", "head"), runs._limits)
    names = [name.partition("::")[2].partition("[")[0] for name in head.benchmarks]
    assert names == ["x + 1", "x + 2", "neg", "x + 3"]
    assert head.errors.keys() == head.bystanders == {"benchmarks/other.py"}


def test_discovery_takes_scripts_that_need_no_arguments(tmp_path):
    times = "from triton.testing import do_bench\nif __name__ == '__main__': do_bench(print)\n"
    write(
        tmp_path,
        {
            ".git/HEAD": "",
            "benchmarks/plain.py": times,
            "benchmarks/utils.py": "import triton\ndef time(f): triton.testing.do_bench(f)",
            "benchmarks/helped.py": "from utils import time\ntime(print)",
            "benchmarks/needy.py": f"{times}parser.add_argument('--n', required=True)",
            "benchmarks/plot.py": "print('a chart')",
            "benchmarks/serve.py": "import utils\nwhile True: utils.other()",
            "benchmarks/tested.py": f"def test_it(): ...\n{times}",
            "benchmarks/wary.py": "if has_gpu():\n    took = do_bench(print)",
            "lib/kernel.py": times,
            "lib/__init__.py": "",
            "lib/benchmark_utils.py": times,
        },
    )
    assert find_suites([tmp_path], ()) == tuple(
        f"benchmarks/{name}.py" for name in ("helped", "plain", "tested", "wary")
    )


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ("p.add_argument('--device', default='cuda')", None),
        ("p.add_argument('data')", "data"),
        ("p.add_argument('sizes', nargs='*')", None),
        ("n = int(sys.argv[1])", "sys.argv[1]"),
        ("n = sys.argv[1] if len(sys.argv) > 1 else 2", None),
        ("def run(out, n=1): ...\nfire.Fire(run)", "out"),
        ("def run(n=1): ...\nfire.Fire(run)", None),
        ("n = sys.argv[1] if sys.argv[1:] else 2", None),
        ("def (", None),
    ],
)
def test_what_a_script_cannot_do_without(tmp_path, code, needed):
    write(tmp_path, {"script.py": code})
    assert text.needed_argument(tmp_path / "script.py") == needed


def test_the_examples_are_found_as_what_they_are():
    examples = Path(__file__).parents[2] / "examples"
    assert text.makes_timing_calls(examples / "triton/benchmarks/bench_kernels.py")
    assert text.trains(examples / "training/train.py")
    assert not text.may_make_timing_calls(examples / "training/train.py")
