"""From plan.json to run.json."""

from functools import partial
from pathlib import Path

from drperf import pipeline
from drperf.config import Config, load_config
from drperf.errors import DrPerfError
from drperf.github.handover.folders import CANCELLED, ERROR_FILE, Folders
from drperf.github.handover.plan import Plan
from drperf.github.measuring.result_files import convert_result_files, has_result_files
from drperf.github.runner.job import Job
from drperf.github.runner.log import log
from drperf.report.progress_display import open_progress
from drperf.storage import RUN_FILE, write_text
from drperf.workspace.git import open_repository
from drperf.workspace.project.suite import NoSuite


def measure_plan(job: Job, plan: Plan, folders: Folders) -> None:
    """Leave run.json in the results folder, or the reason why there is none."""
    config = _config(job, plan)
    out = _output_folder(folders.results, config.shard)
    folders.leave_ending(None)
    try:
        if has_result_files(job):
            convert_result_files(job, plan, out)
            return
        try:
            _measure(plan, folders.code, config, out)
        except NoSuite:
            if (borrowed := _with_heads_suite(config, folders.code, plan.head)) is None:
                raise
            log("base names no suite, so the one in this pull request's config is used")
            _measure(plan, folders.code, borrowed, out)
    except DrPerfError as error:
        log(f"cannot measure: {error}")
        write_text(out / ERROR_FILE, str(error))
    except KeyboardInterrupt:
        folders.leave_ending(CANCELLED)
        raise
    except Exception as error:
        folders.leave_ending(f"Measuring crashed with {type(error).__name__}: {error}")
        raise


def _measure(plan: Plan, code: Path, config: Config, out: Path) -> None:
    asked = pipeline.Comparison(code, plan.base, plan.head, exact_base=True, untrusted=True)
    with open_progress() as progress:
        pipeline.measure(asked, config, out, progress)


def _with_heads_suite(config: Config, code: Path, head: str) -> Config | None:
    """For the pull request that adds Dr. Perf. It may say what to run, and not how to judge it."""
    own = load_config(partial(open_repository(code).read, head))
    what_to_run = {key: getattr(own, key) for key in ("suite", "commands", "import_path", "build")}
    return config.model_copy(update=what_to_run) if own.suites else None


def _output_folder(results: Path, shard: tuple[int, int] | None) -> Path:
    """Less an earlier attempt's outcome. The folder stays: it may be a mount."""
    folder = results / f"shard-{shard[0]}" if shard else results
    for name in (RUN_FILE, ERROR_FILE):
        (folder / name).unlink(missing_ok=True)
    return folder


def _config(job: Job, plan: Plan) -> Config:
    config = plan.policy.config
    both = config.k and plan.keyword and f"({config.k}) and ({plan.keyword})"
    config = config.with_flags(
        {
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
