"""From plan.json to run.json."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from drperf import pipeline
from drperf.config import Config, load_config
from drperf.errors import DrPerfError
from drperf.formats import read_run
from drperf.formats.pairing import Choices
from drperf.github.plan import Plan
from drperf.github.runner.folders import CANCELLED, ERROR_FILE, Folders, comparison_folder
from drperf.github.runner.job import WorkflowJob, log
from drperf.measure.briefing import Briefing
from drperf.report.progress_display import open_progress
from drperf.storage import RUN_FILE, write_record, write_text
from drperf.workspace.git import open_repository
from drperf.workspace.project.suite import NoSuite

_WORTH_STARTING = 0.1  # of the budget


def measure_plan(job: WorkflowJob, plan: Plan, folders: Folders) -> None:
    """Leave run.json in the results folder, or the reason why there is none."""
    config = planned_config(job, plan)
    folders.leave_ending(None)
    try:
        if plan.wanted:
            _measure_history(plan, folders, config)
        else:
            with _output_folder(folders.results, "", config.shard) as out:
                _measure_pull(job, plan, folders.code, config, out)
    except KeyboardInterrupt:
        folders.leave_ending(CANCELLED)
        raise
    except Exception as error:
        folders.leave_ending(f"Measuring crashed with {type(error).__name__}: {error}")
        raise


def _measure_pull(job: WorkflowJob, plan: Plan, code: Path, config: Config, out: Path) -> None:
    if job.inputs.text("base-file") or job.inputs.text("head-file"):
        _convert_result_files(job, plan, out)
        return
    try:
        _measure(plan, code, config, out)
    except NoSuite:
        if (borrowed := _with_heads_suite(config, code, plan.head)) is None:
            raise
        log("base names no suite, so the one in this pull request's config is used")
        _measure(plan, code, borrowed, out)


def _measure(plan: Plan, code: Path, config: Config, out: Path) -> None:
    asked = pipeline.Request(
        code, plan.base, plan.head, exact_base=True, untrusted=True, briefing=Briefing(plan.past)
    )
    with open_progress() as progress:
        pipeline.measure(asked, config, out, progress)


def _measure_history(plan: Plan, folders: Folders, config: Config) -> None:
    """The comparisons share the budget. Those that it does not reach are left to a later job."""
    deadline, asked = time.monotonic() + config.budget, pipeline.Request(folders.code, None, None)
    for number, wanted in enumerate(plan.wanted):
        if (left := deadline - time.monotonic()) < _WORTH_STARTING * config.budget:
            log("the budget leaves the other comparisons to a later run")
            return
        within = config.model_copy(update={"budget": left}) if number else config
        output = _output_folder(folders.results, comparison_folder(number), config.shard)
        with output as out, open_progress() as progress:
            pipeline.measure_wanted(asked, wanted, within, out, progress)


def _with_heads_suite(config: Config, code: Path, head: str) -> Config | None:
    """`config` with head's suite. A pull request that adds Dr. Perf may say only what to run."""
    own = load_config(partial(open_repository(code).read, head))
    keys = ("suite", "pytest_args", "commands", "scripts", "tests", "import_path", "build")
    what_to_run = {key: getattr(own, key) for key in keys}
    return config.model_copy(update=what_to_run) if own.suites or own.scripts or own.tests else None


@contextmanager
def _output_folder(results: Path, prefix: str, shard: tuple[int, int] | None) -> Iterator[Path]:
    """This shard's folder, cleared of an earlier attempt's files. It stays: it may be a mount."""
    folder = results / (prefix + (f"shard-{shard[0]}" if shard else ""))
    for name in (RUN_FILE, ERROR_FILE):
        (folder / name).unlink(missing_ok=True)
    try:
        yield folder
    except DrPerfError as error:
        log(f"cannot measure: {error}")
        write_text(folder / ERROR_FILE, str(error))


def planned_config(job: WorkflowJob, plan: Plan) -> Config:
    config = plan.policy.config
    both = config.k and plan.keyword and f"({config.k}) and ({plan.keyword})"
    config = config.with_flags(
        {
            "untouched": "measure" if plan.keyword else None,  # these were asked for by name
            # Set in the measuring image, where our own interpreter is not the project's.
            "python": config.python or job.get("DRPERF_PYTHON"),
            # An engine may accept `--gpus` and supply none; GPU benchmarks would skip, and pass.
            "gpu": True if job.inputs.gpus else None,
            "shard": job.inputs.text("shard"),
            "k": both or plan.keyword,
        },
        "the input ",
    )
    return config.model_copy(update={"shard": None}) if config.shard == (1, 1) else config


def _convert_result_files(job: WorkflowJob, plan: Plan, out: Path) -> None:
    """Leave the numbers in another tool's result files in `out`, as a run of the plan."""
    base, head = job.inputs.text("base-file"), job.inputs.text("head-file")
    if not (base and head):
        raise DrPerfError("the inputs base-file and head-file must be given together")
    workspace = Path(job.require("GITHUB_WORKSPACE"))
    choices = Choices(
        higher_is_better=job.inputs.lines("higher-is-better"),
        lower_is_better=job.inputs.lines("lower-is-better"),
        allow_removed=job.inputs.lines("allow-removed"),
    )
    try:
        run = read_run(workspace / base, workspace / head, choices)
    except DrPerfError as error:  # the runner's folders mean nothing in a comment
        raise DrPerfError(str(error).replace(f"{workspace}/", "")) from None
    planned = run.model_copy(update={"base": plan.base, "head": plan.head})
    write_record(out / RUN_FILE, planned, indent=None)
