"""One pull request and its base branch, for the plan step. Each part is fetched when first used."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.github.api.client import Client
from drperf.github.api.payloads import PullRequest
from drperf.github.display.display import Display
from drperf.github.plan import Plan, Policy
from drperf.github.planning.fetch import Code, Origin
from drperf.github.runner.job import WorkflowJob


@dataclass(frozen=True)
class BaseBranch:
    """The base branch's settings and code. Where it cannot be read, the policy is the inputs."""

    policy: Policy
    fetched: Origin | DrPerfError

    def require_origin(self) -> Origin:
        if isinstance(self.fetched, DrPerfError):
            raise self.fetched
        return self.fetched


def fetch_base_branch(job: WorkflowJob, name: str, destination: Path) -> BaseBranch:
    try:
        origin = Origin(job, name, destination)
    except DrPerfError as error:
        return BaseBranch(Policy.of_inputs(job.inputs), error)
    policy = Policy.of_inputs(job.inputs, origin.has)
    try:
        return BaseBranch(policy.with_files(origin.read, job.inputs.text("config")), origin)
    except DrPerfError as error:
        return BaseBranch(policy, DrPerfError(f"on {name}, {error}"))


@dataclass
class PullHandle:
    job: WorkflowJob
    client: Client
    pull: PullRequest
    destination: Path  # the folder for the fetched repository

    @property
    def fork(self) -> bool:
        return self.pull.is_fork_of(self.job.repository)

    @cached_property
    def base(self) -> BaseBranch:
        return fetch_base_branch(self.job, self.pull.base_name, self.destination)

    def display(self, head: str | None = None) -> Display:
        """The display of `head`, or of the latest commit, as GitHub has it at this moment."""
        return Display(self.job, self.client, self.pull, self.base.policy, head or self.pull.head)

    def plan(self, code: Code, started: float, keyword: str | None = None) -> Plan:
        return Plan(
            repository=self.job.repository,
            number=self.pull.number,
            base_name=self.pull.base_name,
            base=code.base,
            head=code.head,
            latest=self.pull.head,
            policy=self.base.policy,
            keyword=keyword,
            started=started,
        )
