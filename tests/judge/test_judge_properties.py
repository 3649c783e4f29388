"""What holds for the verdicts on any run."""

import json
from collections import Counter

import pytest
from drawn_runs import ODD_SAMPLES, Chance, chances, odd_thresholds, run_of, runs
from hypothesis import given
from hypothesis import strategies as st

from drperf.judge import judge
from drperf.model import Measurement, Report, Run, Thresholds
from drperf.report.html.logs import LogReader
from drperf.report.html.table import build_table
from drperf.report.view import build_view
from drperf.storage import shards
from seeded_examples import seeded

MIRROR = {"worse": "better", "better": "worse"}
thresholds = st.builds(Thresholds, default=st.sampled_from([0.03, 0.1]), chosen=st.booleans())


def edited(run, edit):
    """`edit` changes the rows in place, as plain data."""
    data = run.model_dump(mode="json")
    for row in data["benchmarks"]:
        edit(row)
    return Run.model_validate(data)


def metrics(run, thresholds):
    rows = judge(run, thresholds).benchmarks
    return {(row.id, name): metric for row in rows for name, metric in row.metrics.items()}


def near(value):
    return value and pytest.approx(value, rel=1e-9)


def swap_sides(row):
    pairs = [*row["time"], *row["memory"], *row["gpu_memory"]]
    for pair in [*pairs, *row["values"].values(), *row["readings"].values()]:
        pair["base"], pair["head"] = pair["head"], pair["base"]
        if "drift" in pair:
            pair["drift"] *= -1


def test_the_drawn_runs_reach_every_verdict_on_every_metric():
    run = run_of([Chance(seed).row(str(seed)) for seed in range(100)])
    seen = Counter((name, m.verdict) for (_, name), m in metrics(run, Thresholds()).items())
    assert len(seen) == 5 * 4


@seeded(60)
@given(runs, thresholds)
def test_swapping_the_sides_mirrors_every_verdict_ratio_and_interval(run, thresholds):
    swapped = metrics(edited(run, swap_sides), thresholds)
    for key, one in metrics(run, thresholds).items():
        other = swapped.pop(key)
        assert other.verdict == MIRROR.get(one.verdict, one.verdict), key
        assert (other.samples, other.note) == (one.samples, one.note), key
        if one.ratio and other.ratio:
            assert other.ratio == near(1 / one.ratio), key
        else:
            assert not (one.ratio or other.ratio), key
        mirrored = one.interval and (1 / one.interval[1], 1 / one.interval[0])
        assert other.interval == near(mirrored), key
    assert not swapped


@seeded(60)
@given(runs, thresholds, chances)
def test_the_order_of_benchmarks_and_of_pairs_does_not_matter(run, thresholds, chance):
    def shuffle(row):
        reading = row["readings"]["imported"]
        for pairs in (row["time"], row["memory"], row["gpu_memory"], reading["head"]["samples"]):
            chance.shuffle(pairs)
        values = row["values"]["value"]
        pairs = list(zip(values["base"], values["head"], strict=True))
        values["base"], values["head"] = zip(*chance.sample(pairs, len(pairs)), strict=True)

    rows = edited(run, shuffle).benchmarks
    shuffled = run_of(chance.sample(rows, len(rows)))
    assert metrics(shuffled, thresholds) == metrics(run, thresholds)
    one, other = (judge(each, thresholds) for each in (run, shuffled))
    assert (one.conclusion, one.warnings) == (other.conclusion, other.warnings)


@seeded(25)
@given(runs, st.integers(2, 14), chances)
def test_how_a_run_is_sharded_does_not_matter(run, count, chance):
    parts, ids = [], [row.id for row in run.benchmarks]
    for index in chance.sample(range(1, count + 1), count):
        chosen, shard = shards.split(chance.sample(ids, len(ids)), index, count)
        rows = [row for row in run.benchmarks if row.id in chosen]
        parts.append(run_of(rows, shard=shard, suite_size=len(ids)))
    whole = run_of(sorted(run.benchmarks, key=lambda row: row.id), suite_size=len(ids))
    assert judge(shards.merge(parts), Thresholds()) == judge(whole, Thresholds())
    for part in parts:
        assert metrics(part, Thresholds()).items() <= metrics(run, Thresholds()).items()
    assert judge(shards.merge(parts[1:]), Thresholds()).conclusion != "pass"


@seeded(30)
@given(runs, thresholds, st.sampled_from([2**-10, 2**20]))
def test_a_faster_or_slower_machine_gets_the_same_verdicts(run, thresholds, factor):
    def scale(row):
        for pair in row["time"]:
            pair |= {side: [factor * time for time in pair[side]] for side in ("base", "head")}
        for reading in map(row["readings"]["imported"].get, ("base", "head")):
            reading["samples"] = [factor * time for time in reading["samples"]]
            reading["value"] *= factor
            reading["spread"] = reading["spread"] and factor * reading["spread"]

    scaled = metrics(edited(run, scale), thresholds)
    for key, one in metrics(run, thresholds).items():
        other = scaled[key]
        assert other.verdict == one.verdict, key
        assert (other.ratio, other.interval) == (near(one.ratio), near(one.interval)), key


@pytest.mark.parametrize("kind", ODD_SAMPLES)
@seeded(60)
@given(st.data(), odd_thresholds)
def test_absurd_samples_are_judged_and_drawn_as_strict_json(kind, data, threshold):
    samples = {name: data.draw(strategy) for name, strategy in ODD_SAMPLES[kind].items()}
    run = run_of([Measurement(id=name, status="compared", **samples) for name in "ab"])
    report = judge(run, Thresholds(default=threshold))
    assert Report.model_validate_json(report.model_dump_json()) == report
    for metric in report.benchmarks[0].metrics.values():
        assert not metric.interval or metric.interval[0] <= metric.ratio <= metric.interval[1]
    view = build_view(report)
    table = json.dumps(
        [build_table(report, view, run, LogReader([])), view.totals], allow_nan=False
    )
    assert not {"nan", "inf"} & set(table.replace('"', " ").replace("%", " ").split())
