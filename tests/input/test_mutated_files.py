"""However a file is saved it reads the same, and however it is damaged it reads or is refused."""

import contextlib
import copy
import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from refusals import CUSTOM, ENCODINGS, RUN, save

from drperf.config import Config, parse_config
from drperf.errors import DrPerfError
from drperf.formats import FORMATS, read_run
from drperf.judge import judge
from drperf.model import Run
from drperf.storage import read_record
from seeded_examples import seeded

CONFIG = """\
suite = ["bench é"]
threshold = "5%"
memory-limit = "2GiB"
build = true
shard = "1/4"
threads = 2
comment = "on-change"
commands = { train = "python train.py" }
[[overrides]]
pattern = "io"
time = "20%"
better = "higher"
[[parity]]
benchmark = "a"
baseline = "b"
memory = "1.5x"
"""
TABLE = "| model | task | mean | var |\n| -- | -- | -- | -- |\n| né | vjp | 0.5 | 0.01 |\n"
CSV = 'Running a\nname,iterations,real_time,cpu_time,time_unit\n"é",9,5,5,ms\n"b",9,1,1,ns\n'
TIMES = [0.5, 0.51, 0.49]
STATS = {"median": 0.5, "q1": 0.4, "q3": 0.6, "rounds": 3, "data": TIMES}
JSON_FILES = {
    "run": RUN,
    "pytest-benchmark": {
        "machine_info": {"cpu": {"brand_raw": "a"}},
        "commit_info": {"id": "c" * 40},
        "benchmarks": [{"fullname": "é", "stats": STATS, "extra_info": {"peak_bytes": 9}}],
    },
    "asv": {
        "version": 2,
        "result_columns": ["result", "params", "stats_q_25", "stats_q_75", "samples"],
        "results": {"m.time_é": [[0.5, 1], [["1", "2"]], [0.4, 0.9], [0.6, 1.1], [TIMES, None]]},
    },
    "pyperf": {
        "benchmarks": [{"runs": [{"values": TIMES}], "metadata": {"name": "é", "unit": "second"}}]
    },
    "hyperfine": {
        "results": [
            {"command": "é", "times": TIMES, "exit_codes": [0], "memory_usage_byte": [9]},
            {"command": "b", "measurements": [{"time_wall_clock": {"value": 1, "unit": "s"}}]},
        ]
    },
    "Google Benchmark": {
        "context": {"num_cpus": 2},
        "benchmarks": [{"name": "é", "real_time": 5, "time_unit": "ms", "items_per_second": 9}],
    },
    "pytorch/benchmark": {
        "name": "cpu",
        "environ": {"pytorch_git_version": "c" * 40, "device": "a"},
        "metrics": {"é_latency": 0.5, "é_iter_latencies": TIMES, "é_cmem": "failed", "b": 1},
    },
    "github-action-benchmark": CUSTOM,
}
TEXTS = {
    **{kind: json.dumps(data, indent=1, ensure_ascii=False) for kind, data in JSON_FILES.items()},
    "PyTorch's autograd benchmark": TABLE,
    "Google Benchmark's CSV": CSV,
    "config": CONFIG,
}
ODD_VALUES = [
    *(None, True, 0, -1, 5e-324, 1e99, 1e308, 10**400, float("nan"), float("-inf")),
    *("", "x", "1e999", "1,500", "\0", "\ud800", "9" * 400 + "x", [], [[]], [None], {}, {"": {}}),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mutated")


def read(kind, data, folder):
    if kind == "config":
        return parse_config(data, "drperf.toml")
    path = save(folder / "head", data)
    if kind == "run":
        return read_record(path, Run)
    return read_run(save(folder / "base", TEXTS[kind]), path)


def read_or_refuse(kind, data, folder):
    with contextlib.suppress(DrPerfError):
        if isinstance(found := read(kind, data, folder), Run):
            report = judge(found, found.settings.thresholds)
            assert json.loads(report.model_dump_json())["format"] == 1


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, inner in items:
        yield (*path, key)
        if isinstance(inner, dict | list):
            yield from places(inner, (*path, key))


@st.composite
def with_odd_values(draw, original):
    mutated = copy.deepcopy(original)
    for _ in range(draw(st.integers(1, 2))):
        *path, last = draw(st.sampled_from(list(places(mutated))))
        parent = mutated
        for key in path:
            parent = parent[key]
        parent[last] = copy.deepcopy(draw(st.sampled_from(ODD_VALUES)))
    return mutated


def test_every_format_is_tried():
    assert {kind.tool for kind in FORMATS} <= TEXTS.keys()


@pytest.mark.parametrize("kind", TEXTS)
def test_encodings_and_line_ends_do_not_matter(kind, folder):
    plain = read(kind, TEXTS[kind].encode(), folder)
    for encoding in ENCODINGS:
        for newline in ("\n", "\r\n", "\r"):
            assert read(kind, TEXTS[kind].replace("\n", newline).encode(encoding), folder) == plain


@pytest.mark.parametrize("kind", ["github-action-benchmark", "pytest-benchmark", "pyperf"])
def test_the_case_of_keys_does_not_matter(kind, folder):
    def shout(table):
        return {key if key == "peak_bytes" else key.upper(): v for key, v in table.items()}

    shouted = json.loads(TEXTS[kind], object_hook=shout)
    assert read(kind, shouted, folder).benchmarks == read(kind, TEXTS[kind], folder).benchmarks


@pytest.mark.parametrize("kind", TEXTS)
@seeded(30)
@given(st.data())
def test_damaged_bytes_are_read_or_refused(kind, folder, data):
    whole = TEXTS[kind].encode(data.draw(st.sampled_from(ENCODINGS[:3])))
    start = data.draw(st.integers(0, len(whole)))
    end = data.draw(st.sampled_from([start, start + 1, start + 4, len(whole)]))
    read_or_refuse(kind, whole[:start] + data.draw(st.binary(max_size=3)) + whole[end:], folder)


@pytest.mark.parametrize("kind", JSON_FILES)
@seeded(40)
@given(st.data())
def test_odd_values_are_read_or_refused(kind, folder, data):
    read_or_refuse(kind, data.draw(with_odd_values(JSON_FILES[kind])), folder)


@seeded(100)
@given(with_odd_values(tomllib.loads(CONFIG)))
def test_odd_settings_are_read_or_refused(table):
    with contextlib.suppress(DrPerfError):
        config = Config.read(table, "")
        assert config.thresholds.default > 0
        assert all(parity.rule.limits for parity in config.parity)
