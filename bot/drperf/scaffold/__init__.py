"""The files that `drperf init` writes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from drperf.config import CONFIG_FILE
from drperf.errors import DrPerfError
from drperf.scaffold.existing import measuring_like
from drperf.scaffold.jobs import WorkflowJobs, render
from drperf.scaffold.proposal import Proposal, line_for
from drperf.scaffold.update import CALLED

PLACEHOLDER = "OWNER/drperf@main"
WORKFLOW = ".github/workflows/drperf.yml"
HISTORY_WORKFLOW = ".github/workflows/drperf-history.yml"
FORKS_ADVICE = (
    "Forks are not measured yet. In drperf.yml, cut the first condition down to "
    "`github.event.pull_request`, or set `forks: true` if it calls measure.yml."
)
PAST_ADVICE = (
    "To fill in the history's past, run `drperf track --since TAG --push` in a clone, "
    "with --name if the workflow has that input."
)
UPDATE_ADVICE = "Run `drperf init --update` to bring it up to date."
APPROVAL_ADVICE = (
    "In Settings > Actions > General, require approval for all external contributors: "
    "a fork controls its own workflow, and could run anything on your runner."
)


@dataclass(frozen=True)
class Choices:
    suites: tuple[str, ...]
    single_job: bool
    forks: bool
    shards: int
    timeout: int
    labels: tuple[str, ...]
    gpu: bool
    action: str | None
    requirements: bool  # the project has a requirements.txt
    torch: bool  # the project mentions it
    proposal: Proposal = field(default_factory=Proposal)
    branch: str | None = None  # the default one, if it is to have a history
    existing: str | None = None  # the project's own drperf.yml

    def __post_init__(self) -> None:
        if self.single_job and (self.forks or self.shards > 1):
            raise DrPerfError("forks and shards need separate jobs; leave out --single-job")
        if self.single_job and self.branch:
            raise DrPerfError(
                "the job that pushes the history must run no project code; leave out --single-job"
            )
        if not self.labels or not all(re.fullmatch(r"[\w.:=/ -]+", label) for label in self.labels):
            raise DrPerfError("--runner must be a runner's labels, like self-hosted,gpu")


def check_action(action: str | None) -> None:
    if action and not re.fullmatch(r"[\w.-]+/[\w.-]+@[\w./-]+", action):
        raise DrPerfError(f"--action must be like {PLACEHOLDER}, not {action!r}")


def runs_forks(workflow: str) -> bool:
    if CALLED in workflow:
        return "forks:" in workflow
    return "pull_request.head.repo.full_name == github.repository" not in workflow


def render_files(choices: Choices) -> dict[str, str]:
    """The text of each file, by its path in the repository."""
    layout = "single.yml.j2" if choices.single_job else "workflow.yml.j2"
    templates = {CONFIG_FILE: "config.toml.j2", WORKFLOW: layout}
    if choices.forks:
        templates[".github/workflows/drperf-forks.yml"] = "relay.yml.j2"
    context = vars(choices) | {"jobs": _jobs(choices), "line_for": line_for}
    if choices.branch:
        templates[HISTORY_WORKFLOW] = "history.yml.j2"
        jobs = _like_existing(choices) or _jobs(choices)
        name = jobs.inputs.get("name", "default").rpartition(" ")[2].strip("'\"")
        inputs = {"history": "history: true", **jobs.inputs}
        jobs = replace(jobs, action=choices.action or jobs.action, inputs=inputs)
        context |= {"history_jobs": jobs, "history_name": name}
    return {path: render(name, context) for path, name in templates.items()}


def _jobs(choices: Choices) -> WorkflowJobs:
    runner, action = json.dumps(choices.labels, ensure_ascii=False), choices.action or PLACEHOLDER
    return WorkflowJobs(action, runner, str(choices.timeout), dict(_inputs(choices)), choices.forks)


def _like_existing(choices: Choices) -> WorkflowJobs | None:
    return measuring_like(choices.existing, _jobs(choices)) if choices.existing else None


def _inputs(choices: Choices) -> Iterator[tuple[str, str]]:
    if choices.shards > 1:
        yield "shards", f'shards: "{choices.shards}"'
    if choices.gpu:
        yield "gpus", "gpus: all"
    elif not choices.torch:
        yield "packages", "packages: pytest pytest-benchmark"
    if choices.requirements:
        yield "setup", "setup: pip install -r requirements.txt"
        yield "setup-files", "setup-files: requirements.txt"
    else:
        yield "setup", "# setup: pip install -r requirements.txt"


def next_steps(choices: Choices) -> Iterator[str]:
    if choices.branch and choices.existing:
        if _like_existing(choices):
            yield "Merge drperf-history.yml. It has the runner and the inputs of drperf.yml."
        else:
            yield "Give drperf-history.yml the runner and the inputs of drperf.yml, and merge it."
        yield PAST_ADVICE
        return
    if choices.proposal:
        yield "Check drperf.toml: `drperf list` shows what it takes, and `drperf compare` runs it."
    if choices.action in (None, PLACEHOLDER):
        yield f"Replace {PLACEHOLDER.partition('@')[0]} with where your copy of Dr. Perf lives."
    runners = f"{choices.shards} runners" if choices.shards > 1 else "a runner"
    if not re.match(r"ubuntu-(latest|\d)", choices.labels[0]):  # those are GitHub's own
        labels = ", ".join(choices.labels)
        yield f"Register {runners} labelled {labels}, and run `drperf doctor` there."
        yield APPROVAL_ADVICE
    if choices.gpu:
        yield "If the runner has no GPU, take out `gpus: all`, as `drperf init --cpu` would."
    yield "Merge these files. Settings and comment commands come from the base branch."
    yield "To block regressions, make the check `Dr. Perf` required."
    if choices.branch:
        yield PAST_ADVICE
