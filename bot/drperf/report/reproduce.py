"""The command that measures one benchmark of a report again."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from drperf.model import PARITY_SUITE, Report, Settings, script_titles
from drperf.worker.suites.files import is_within

# What pytest's -k grammar accepts as a word. It has no quoting, so other characters are left out.
_WORD = re.compile(r"[\w:+\-.\[\]/]+")
_OPERATORS = {"and", "or", "not"}
_MAX_EXCLUDED = 20
_MAX_LENGTH = 1500


def commands(report: Report, benchmarks: Sequence[str]) -> dict[str, str]:
    """Commands by id, for those that Dr. Perf ran itself and that fit on one short line."""
    if report.imported or not benchmarks:
        return {}
    by_file = defaultdict(list)
    for result in report.benchmarks:
        file, _, name = result.id.partition("::")
        by_file[file].append(name)
    # A short check, or none, might not find again what a full measurement did.
    untouched = {result.id for result in report.benchmarks if result.touched is False}
    lines = (
        (key, _command(report, key, by_file) + (" --untouched measure" if key in untouched else ""))
        for key in benchmarks
    )
    return {key: line for key, line in lines if line.isprintable() and len(line) <= _MAX_LENGTH}


def _command(report: Report, benchmark: str, by_file: dict[str, list[str]]) -> str:
    file, _, name = benchmark.partition("::")
    words = ["drperf", "compare", report.base[:12]]
    if not report.uncommitted:
        words.append(report.head[:12])
    script = script_titles(report.settings.scripts).get(file)
    is_test = any(is_within(file, each.partition("::")[0]) for each in report.settings.tests)
    if script:
        is_alone = sum(each.run == script.run for each in report.settings.scripts) == 1
        words += ["--script", script.run if is_alone and not script.name else file]
        if by_file[file][1:] and (expression := keyword(file, name, by_file[file])):
            words += ["-k", expression]
    elif file != PARITY_SUITE:
        suites: Sequence[str] = [file]
        expression = keyword(file, name, by_file[file])
        if report.settings.pytest_args and report.settings.suites[1:] and not is_test:
            # Another suite's conftest may be the one that defines those arguments.
            own = filter(None, [*_words(file.rpartition("/")[2]), expression])
            suites, expression = report.settings.suites, " and ".join(own)
        for suite in suites:
            words += [
                "--tests" if is_test else "--suite",
                f"./{suite}" if suite.startswith("-") else suite,
            ]
        if expression:
            words += ["-k", expression]
    return shlex.join(words + _flags(report.settings))


def keyword(file: str, name: str, siblings: list[str]) -> str:
    """A -k expression for `name`. Words match as substrings, so look-alikes are ruled out too."""
    wanted = _words(name)
    if not wanted:
        return ""
    own = _names(file, name)
    excluded: list[str] = []
    for word in (word.lower() for word in wanted):
        if word not in file.lower():  # a quick way past most of a large file's benchmarks
            siblings = [sibling for sibling in siblings if word in sibling.lower()]
    for sibling in sorted(siblings, key=lambda sibling: (len(sibling), sibling)):
        if len(excluded) == _MAX_EXCLUDED:
            break
        names = _names(file, sibling)
        selected = all(w.lower() in names for w in wanted) and not any(
            w.lower() in names for w in excluded
        )
        if selected:
            excluded += [w for w in _words(sibling) if w.lower() not in own][:1]
    return " and ".join(wanted + [f"not {word}" for word in excluded])


def _parts(name: str) -> list[str]:
    """A test's classes and its function. A `::` inside its parameters separates nothing."""
    path, bracket, parameters = name.partition("[")
    *classes, function = path.split("::")
    return [*classes, function + bracket + parameters]


def _words(name: str) -> list[str]:
    words = (word for part in _parts(name) for word in _WORD.findall(part))
    return list(dict.fromkeys(word for word in words if word not in _OPERATORS))


def _names(file: str, name: str) -> str:
    """The text in which pytest's -k looks for a word."""
    return "\n".join([*file.split("/"), *_parts(name)]).lower()


def _flags(settings: Settings) -> list[str]:
    default = Settings()
    flags: list[str] = []
    if settings.thresholds.default != default.thresholds.default:
        flags += ["--threshold", f"{_decimal(settings.thresholds.default * 100)}%"]
    if settings.pytest_args:
        flags.append(f"--pytest-args={shlex.join(settings.pytest_args)}")
    if settings.memory_limit:
        flags += ["--memory-limit", _exact_size(settings.memory_limit)]
    if settings.timeout != default.timeout:
        flags += ["--timeout", f"{_decimal(settings.timeout)}s"]
    if settings.budget != default.budget:
        flags += ["--budget", f"{_decimal(settings.budget)}s"]
    if settings.gpu:
        flags.append("--gpu")
    if settings.cold_l2:
        flags.append("--cold-l2")
    if settings.schedule:
        flags += ["--schedule", settings.schedule.replace("_", "-")]
    if settings.threads:
        flags += ["--threads", str(settings.threads)]
    return flags


def _decimal(value: float) -> str:
    return f"{value:.9f}".rstrip("0").rstrip(".")


def _exact_size(size: int) -> str:
    units = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "B": 1}
    return next(f"{size // scale}{unit}" for unit, scale in units.items() if size % scale == 0)
