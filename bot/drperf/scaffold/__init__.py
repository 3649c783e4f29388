"""The files that `drperf init` writes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from drperf.config import CONFIG_FILE
from drperf.errors import DrPerfError
from drperf.scaffold.jobs import WorkflowJobs, render
from drperf.scaffold.proposal import Proposal, line_for
from drperf.scaffold.update import CALLED

PLACEHOLDER = "OWNER/drperf@main"
FORKS_ADVICE = (
    "Forks are not measured yet. In drperf.yml, cut the first condition down to "
    "`github.event.pull_request`, or set `forks: true` if it calls measure.yml."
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

    def __post_init__(self) -> None:
        if self.single_job and (self.forks or self.shards > 1):
            raise DrPerfError("forks and shards need separate jobs; leave out --single-job")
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
    templates = {CONFIG_FILE: "config.toml.j2", ".github/workflows/drperf.yml": layout}
    if choices.forks:
        templates[".github/workflows/drperf-forks.yml"] = "relay.yml.j2"
    runner, action = json.dumps(choices.labels, ensure_ascii=False), choices.action or PLACEHOLDER
    jobs = WorkflowJobs(action, runner, str(choices.timeout), dict(_inputs(choices)), choices.forks)
    context = vars(choices) | {"jobs": jobs, "line_for": line_for}
    return {path: render(name, context) for path, name in templates.items()}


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
