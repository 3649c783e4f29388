"""`drperf list`."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from drperf import pipeline
from drperf.commands.options import read_config
from drperf.config import Config
from drperf.measure.plan.subjects import Listing
from drperf.model import ThresholdRule
from drperf.report.progress_display import open_progress
from drperf.spelling import keyword
from drperf.text import log_safe, one_line, plural
from drperf.units import format_bytes, format_seconds
from drperf.worker.suites.files import is_within
from drperf.workspace.git import open_repository
from drperf.workspace.project.candidates import find_scripts, find_tests
from drperf.workspace.project.contents import Contents
from drperf.workspace.project.suite import NoSuite, find_suites

_LONGEST_REASON = 300


def run(args: Namespace) -> int:
    config, top = read_config(args), open_repository(args.repo).path
    try:
        with open_progress() as progress:
            contents, listing = pipeline.take_stock(args.repo, config, progress)
    except NoSuite:
        _section("Left out", _not_named(top, Contents(), Listing("head")))
        raise
    tests = f", of which {len(listing.tests):,} are ordinary tests" if listing.tests else ""
    _section(f"{plural(len(listing.benchmarks), 'benchmark')}{tests}", listing.benchmarks)
    if listing.tests:
        print("A run samples the tests to fit its budget, nearest to the change first.\n")
    _section("Left out", [*_not_loaded(listing, config), *_not_named(top, contents, listing)])
    _section("Settings", _settings(config, contents))
    if not listing.benchmarks:
        print("drperf: there is nothing to measure", file=sys.stderr)
    return 0 if listing.benchmarks else 2


def _section(heading: str, lines: Iterable[str]) -> None:
    if text := "".join(f"  {log_safe(line)}\n" for line in lines):
        print(f"{heading}:\n{text}")


def _not_loaded(listing: Listing, config: Config) -> Iterator[str]:
    reasons = dict.fromkeys(listing.left_out, "-k does not select it.")
    if not config.k:
        reasons = dict.fromkeys(reasons, "The project's pytest settings deselect it.")
    reasons |= {path: skipped.reason for path, skipped in listing.skips.items()}
    for path, failed in listing.errors.items():
        reasons[path] = f"It fails to load: {failed.failure.message}"
    for path, reason in reasons.items():
        yield f"{path or 'the suite'}: {one_line(reason, _LONGEST_REASON)}"


def _not_named(top: Path, contents: Contents, listing: Listing) -> Iterator[str]:
    """What the project has, and the settings do not take."""
    names = (*listing.benchmarks, *listing.left_out, *listing.errors, *listing.skips)
    met = {name.partition("::")[0] for name in names} | {each.file for each in contents.scripts}
    places = [place.partition("::")[0] for place in contents.places]

    def is_named(path: str) -> bool:
        return any(is_within(path, place) or is_within(place, path) for place in places)

    others = [suite for suite in find_suites([top], (), required=False) if not is_named(suite)]
    yield from (f"{suite}: It is not in `suite`." for suite in others)
    modules = {each.target for each in contents.scripts}
    for script in (each for each in find_scripts(top) if each.module not in modules):
        if script.needs and script.path not in met:
            yield f"{script.path}: It needs the argument {script.needs}. Give that in `scripts`."
        elif script.path not in met and script.path not in others:
            yield f"{script.path}: It is not in `scripts`, which would measure its {script.kind}."
    for tests in find_tests(top):
        taken = any(is_within(tests, each) for each in (*contents.places, *others))
        if not (taken or any(is_within(each, tests) for each in contents.tests)):
            yield f"{tests}: Its ordinary tests are not in `tests`."


def _settings(config: Config, contents: Contents) -> Iterator[str]:
    thresholds, build = config.thresholds, str(config.build)
    shown = {
        "suite": ", ".join(contents.suites) + ("" if config.suites else " (found)"),
        "tests": ", ".join(contents.tests),
        "k": config.k,
        "pytest_args": shlex.join(config.pytest_args),
        "python": config.python or "the active one",
        "threshold": _percent(thresholds.default),
        "untouched": config.untouched,
        "budget": format_seconds(config.budget),
        "timeout": format_seconds(config.timeout),
        "memory_limit": format_bytes(config.memory_limit) if config.memory_limit else "none",
        "threads": config.threads or "1, unless the environment or the suite sets them",
        "gpu": "required" if config.gpu else "not required",
        "schedule": keyword(config.schedule or "auto"),
        "build": {"None": "auto", "True": "true", "False": "false"}.get(build, build),
        "import_path": ", ".join(config.import_path),
    }
    if not contents.suites:
        del shown["suite"]
    yield from (f"{keyword(key)} = {value}" for key, value in shown.items() if value)
    for script in config.scripts:
        keys = script.model_dump(exclude_defaults=True, exclude={"run"})
        yield f"script = {script.run}" + "".join(f"; {key} = {v}" for key, v in keys.items())
    yield from (f"command {each.name} = {each.run}" for each in config.commands)
    yield from map(_override, thresholds.rules)
    yield from (f"better for {each.pattern} = {each.better}" for each in thresholds.directions)
    yield from (f"parity = {each.benchmark} against {each.baseline}" for each in config.parity)


def _override(rule: ThresholdRule) -> str:
    return f"{keyword(rule.metric or 'threshold')} for {rule.pattern} = {_percent(rule.value)}"


def _percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"
