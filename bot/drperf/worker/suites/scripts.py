"""Scripts: those of the config, and those in a suite that make timing calls."""

from __future__ import annotations

import ast
import importlib.util
import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from ..naming import STEP
from ..scripts import text
from .files import BENCHMARK_FOLDER, BENCHMARKS, benchmark_folder, files, read
from .found import Source
from .pytest_kind import uses_benchmarks

if TYPE_CHECKING:
    from ..scripts.program import Program
    from ..session import Session

CONFIG = None

_TEST = re.compile(r"(?m)^\s*(async )?def test|^class Test")


def find(checkout: Path) -> list[str]:
    scripts = files(checkout, _runs_as_it_is)
    return [str(path) for path in scripts if _is_named_for_it(path)]


def claim(checkout: Path, suite: str, taken: bool) -> list[Source]:
    path = suite.partition("::")[0]
    file = checkout / path
    # A script that was named may leave its timers to a helper.
    if not taken and path.endswith(".py") and file.is_file() and not _is_for_pytest(file):
        return [Source(path)]
    return [Source(str(script)) for script in files(checkout, _runs_as_it_is, path)]


def defines_benchmarks(file: Path) -> bool:
    if file.suffix != ".py" or file.name.startswith("_"):
        return False
    if text.has_timer(file):
        return not _is_for_pytest(file)
    return _is_apart_from_the_library(file) and _is_a_timing_script(file)


def _is_apart_from_the_library(file: Path) -> bool:
    """A library's kernels time themselves too, and must never be taken from the other side."""
    folders = list(text.folders_above(file))[:-1]
    if folders and (folders[0] / "__init__.py").exists():
        at_the_top = BENCHMARKS.fullmatch(folders[-1].name)
        return bool(at_the_top) or any(f.name.endswith(("benchmarks", "benches")) for f in folders)
    return "bench" in file.name.lower() or any(BENCHMARK_FOLDER.fullmatch(f.name) for f in folders)


def _is_a_timing_script(file: Path) -> bool:
    return not _is_for_pytest(file) and text.is_a_program(file) and text.makes_timing_calls(file)


def _runs_as_it_is(file: Path) -> bool:
    return defines_benchmarks(file) and not text.needed_argument(file)


def _is_named_for_it(path: PurePosixPath) -> bool:
    return bool(benchmark_folder(path)) or "bench" in path.name.lower()


def _is_for_pytest(file: Path) -> bool:
    """A Triton script often checks its kernel in a `test_` function, and then times it."""
    if uses_benchmarks(file):
        return True
    times_itself = not text.has_timer(file) and text.makes_timing_calls(file, depth=0)
    return bool(_TEST.search(read(file))) and not (times_itself and text.is_a_program(file))


def load(sources: Sequence[Source], session: Session) -> None:
    from ..scripts.jobs import measure_apart
    from ..scripts.program import Program
    from ..scripts.walk import offer_timing_calls

    orders, found = session.orders, session.found
    for title in dict.fromkeys(source.path for source in sources):
        program = Program.titled(title, orders)
        if title in orders.ignore or not (program.module or program.file):
            continue
        session.importing(title)
        if title in orders.scripts:
            _load_named(program, session)
        # For some other script, torch's absence would be a misleading cause.
        elif defines_benchmarks(Path(title).resolve()) or importlib.util.find_spec("torch"):
            offer_timing_calls(program, session, measure_apart)
            stopped = title in found.errors or title in found.skips
            # One that was merely found may need a GPU, or a library that nobody installed for it.
            if stopped and title not in found.kinds and not text.has_timer(Path(title)):
                found.bystanders += [title] if title not in orders.named else []


def _load_named(program: Program, session: Session) -> None:
    """It is a training loop, unless a run of it shows timing calls."""
    from ..scripts import jobs
    from ..scripts.walk import full_ids, offer_timing_calls

    found, file, memo = session.found, program.file, program.memo("json")
    rows = {f"{program.title}::{STEP}": (jobs.STEPS, "")}
    program.import_libraries()
    try:
        if file:
            ast.parse(file.read_bytes(), str(file))
        surveys = not program.step and (file is None or text.may_make_timing_calls(file))
        if surveys and not memo.exists():
            memo.write_text(json.dumps(jobs.survey(program)))
    except Exception as error:
        found.errors[program.title] = error
        return
    if surveys:
        seen = json.loads(memo.read_text())
        if seen["is_local"]:
            offer_timing_calls(program, session, jobs.measure_apart)
            return
        if calls := seen["calls"]:
            named = full_ids(program, calls).items()
            rows = {name: (calls[each.place]["job"], each.key) for name, each in named}
    for name, (job, key) in rows.items():
        runner = partial(jobs.measure, session, program, job)
        found.offer(name, runner, session.orders.keyword, key)
