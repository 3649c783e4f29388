"""Made-up runs with samples, stacks and explanations, for the HTML report."""

import random

from sample_reports import BASE, FILE, GIB, HEAD, MACHINE, MIB, OOM

from drperf.model import (
    Count,
    Explanation,
    Measurement,
    MemorySample,
    Place,
    Run,
    Settings,
    Stack,
    TimeSample,
    ValueSamples,
)

LOG = 'Traceback (most recent call last):\n  File "lib/metrics.py", line 12\nRuntimeError: full\n'
TEST, STEP = f"test_step ({FILE})", "step (lib/trainer.py)"
STACKS = (
    Stack(frames=(TEST, STEP), base=0.001, head=0.001),
    Stack(frames=(TEST, STEP, "forward (lib/model.py)"), base=0.003, head=0.003),
    Stack(frames=(TEST, STEP, "forward (lib/model.py)", "mix (lib/ops.py)"), base=4e-3, head=4e-3),
    Stack(frames=(TEST, STEP, "Meter.update (lib/meters.py)"), base=0.001, head=0.007),
    Stack(frames=(TEST, "collate (lib/data.py)"), base=0.003, head=0),
)
WHY = Explanation(
    places=(
        Place(
            metric="time",
            file="lib/meters.py",
            line=12,
            function="Meter.update",
            added=0.006,
            share=0.94,
            changed="function",
        ),
    ),
    counts=(Count(name="scalar reads", base=0, head=80, location="lib/meters.py:12"),),
    ran_changed_code=True,
)


def measured(name, ratio=1.0, *, seconds=0.012, growth=1.0, noise=0.005, pairs=8, **fields):
    draw = random.Random(name).lognormvariate

    def blocks(centre):
        level = centre * draw(0, noise)
        return [level * draw(0, 0.02) for _ in range(12)]

    return Measurement(
        id=f"{FILE}::{name}",
        status="compared",
        time=[TimeSample(base=blocks(seconds), head=blocks(seconds * ratio)) for _ in range(pairs)],
        memory=[MemorySample(base=300 * MIB, head=int(300 * MIB * growth))] * 3,
        **fields,
    )


def run_of(*rows, **fields):
    settings = Settings(suites=("benchmarks",), memory_limit=GIB)
    defaults = {"machine": MACHINE, "settings": settings, "duration": 42}
    defaults |= {"base_name": "main", "head_name": "faster-meters"}
    return Run(base=BASE, head=HEAD, benchmarks=rows, **defaults | fields)


def varied():
    failure = OOM.model_copy(update={"log": "logs/oom.log", "source": "hot = one_hot(target)"})
    return run_of(
        measured("test_forward[10]", seconds=0.2),
        measured("test_forward[9]", seconds=0.0004),
        measured("test_step", 1.25, explanation=WHY, stacks=STACKS),
        measured("test_cache", 0.8, growth=1.2),
        measured("test_tokenize", 0.2, seconds=1.5),
        measured("test_collate", 1.05, noise=0.05, pairs=4),
        Measurement(id=f"{FILE}::test_confusion", status="new_failure", failure=failure),
        Measurement(id=f"{FILE}::test_cuda", status="skipped", note="needs a GPU"),
    )


NOISY_LOG = "loading a shard\n" * 300 + f"{OOM.message}\n" + "closing a worker\n" * 9000
BREAK = Place(
    metric="time",
    file="lib/attention/kernels.py",
    line=41,
    function="Attention.forward",
    added=0.001,
    share=1,
    changed="function",
    kind="graph_break",
    remark="torch's reason: `Data-dependent branching`.",
)


def large():
    """2,000 rows. Those that are not in `varied` differ by under 1%, but for a few."""
    breaks = Count(name="graph breaks", base=0, head=1, per_call=False)
    rate = ValueSamples(unit="samples/s", base=[900] * 3, head=[300] * 3, higher_is_better=True)
    special = [
        *varied().benchmarks,
        measured("test_attention", 1.5, explanation=Explanation(places=[BREAK], counts=[breaks])),
        measured("test_throughput", values={"rate": rate}),
        measured(r"test_tokens[caf\xe9-\u65e5\u672c\u8a9e]"),
        measured(f"test_{'very_long_' * 14}name[{'x' * 90}]"),
    ]
    steady = TimeSample(base=[0.01] * 4, head=[0.01] * 4)
    plain = (
        Measurement(
            id=f"{FILE}::test_op[{number}]",
            status="compared",
            time=[steady.model_copy(update={"head": (0.01 + number * 4e-8,) * 4})] * 3,
        )
        for number in range(2000 - len(special))
    )
    warnings = [f"Something is odd about the runner, number {n}. " * 4 for n in range(6)]
    return run_of(*special, *plain, warnings=warnings)
