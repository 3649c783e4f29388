"""The command under "Reproduce locally" selects its own benchmark, with the run's settings."""

import shlex
import subprocess
import sys

import pytest
from sample_reports import FILE, report, row

from drperf.commands.flags import build_parser
from drperf.config import Config
from drperf.model import Settings, Thresholds
from drperf.report.reproduce import commands

SUITE = """
import pytest

def test_load(): pass
def test_loader(): pass

@pytest.mark.parametrize("case", ["1", "10", "a b", "it's (x)", "not"])
def test_step(case): pass

class TestModel:
    def test_load(self): pass
"""
NAMES = [
    "test_load",
    "test_loader",
    *(f"test_step[{case}]" for case in ("1", "10", "a b", "it's (x)", "not")),
    "TestModel::test_load",
]


def command(result, benchmark):
    return commands(result, [benchmark]).get(benchmark)


def flags(line):
    words = shlex.split(line)[4:]
    return dict(zip(words[::2], words[1::2], strict=True))


def test_pytest_selects_only_that_benchmark(tmp_path):
    (tmp_path / FILE).parent.mkdir()
    (tmp_path / FILE).write_text(SUITE)
    (tmp_path / "pytest.ini").touch()
    ids = [f"{FILE}::{name}" for name in NAMES]
    given = map(flags, commands(report("fail", *map(row, NAMES)), ids).values())
    calls = [["--collect-only", "-q", each["--suite"], "-k", each["-k"]] for each in given]
    output = subprocess.run(
        [sys.executable, "-c", f"import pytest\nfor call in {calls!r}: pytest.main(call)"],
        cwd=tmp_path,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    ).stdout
    assert [line for line in output.splitlines() if "::" in line] == ids


def test_the_settings_survive_the_round_trip():
    settings = Settings(
        thresholds=Thresholds(default=0.075),
        memory_limit=1_500_000_001,
        timeout=0.5,
        budget=90,
        threads=4,
    )
    given = flags(command(report("fail", row("test_a"), settings=settings), f"{FILE}::test_a"))
    config = Config().with_flags({k.strip("-").replace("-", "_"): v for k, v in given.items()})
    assert config.threads == 4
    assert config.threshold == pytest.approx(0.075)
    assert (config.memory_limit, config.timeout, config.budget) == (1_500_000_001, 0.5, 90)


@pytest.mark.parametrize(
    ("suites", "named"), [(("benchmarks",), [FILE]), (("benchmarks", "tests"),) * 2]
)
def test_pytests_arguments_come_with_every_conftest_that_may_define_them(suites, named):
    settings = Settings(suites=suites, pytest_args=("--runslow", "-m", "not gpu"))
    line = command(report("fail", row("test_a"), settings=settings), f"{FILE}::test_a")
    args = build_parser().parse_args(shlex.split(line)[1:])
    assert (tuple(args.pytest_args), args.suite) == (settings.pytest_args, list(named))
    assert args.k.endswith("test_a")


def test_a_path_stays_one_word_in_a_shell():
    path = "bench/$(touch x); 'a'.py"
    assert flags(command(report("fail"), f"{path}::test_a"))["--suite"] == path
    assert command(report("fail"), "bench/a\nb.py::test_a") is None
