"""The three jobs of a workflow, and which of them gets each input."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

INPUTS_OF_MEASURE = (
    *("image", "packages", "setup", "setup-files"),
    *("gpus", "shm-size", "container-options"),
)
_INPUTS_OF_PUBLISH = ("name", "token", "fail-on-regression")
_MINUTES_TO_BUILD = 90
SINGLE_JOB_GROUP = (
    "${{ github.workflow_ref }}-"
    "${{ github.run_attempt == 1 && github.event.pull_request.number || github.run_id }}"
)


@dataclass(frozen=True)
class WorkflowJobs:
    """The plan, measure and publish jobs. Each field's text is YAML, ready for the file."""

    action: str
    runner: str
    timeout: str
    inputs: Mapping[str, str]  # by an input's name, its `name: value` lines
    forks: bool = False
    prefix: str = ""  # of the jobs' ids
    control_runner: str = "ubuntu-latest"
    permissions: str = "{ contents: read, pull-requests: write, checks: write, statuses: write }"
    condition: str = ""
    needs: str = ""

    @property
    def uses(self) -> str:
        is_pinned = re.search(r"@[0-9a-f]{40}$", self.action)
        return self.action if is_pinned else f"{self.action} # zizmor: ignore[unpinned-uses]"

    def render(self, template: str = "jobs.yml.j2") -> str:
        lines = {
            "plan": ["step: plan"],
            "measure": [
                "step: measure",
                "shard: ${{ matrix.shard }}",
                f"timeout-minutes: {self.timeout}",
            ],
            "publish": [
                "step: publish",
                f"measure-result: ${{{{ needs.{self.prefix}measure.result }}}}",
            ],
        }
        for name, text in self.inputs.items():
            lines["measure" if name in INPUTS_OF_MEASURE else "plan"].append(text)
            if name in _INPUTS_OF_PUBLISH:
                lines["publish"].append(text)
            if name == "name":
                lines["measure"].append(text)
        context = vars(self) | {step: self.prefix + step for step in lines}
        inputs = {step: "\n".join(texts) for step, texts in lines.items()}
        return render(template, context | {"uses": self.uses, "inputs": inputs}).rstrip()


def timeout_for(budget: float) -> int:
    """A job's time limit in minutes: `budget`, in seconds, plus time for images and builds."""
    return math.ceil(budget / 60) + _MINUTES_TO_BUILD


def render(template: str, context: Mapping[str, object]) -> str:
    # Workflows have their own use for braces.
    environment = Environment(
        loader=PackageLoader("drperf.scaffold", "."),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # A JSON list of strings is valid in TOML and in YAML too.
    environment.filters["listed"] = lambda items: json.dumps(items, ensure_ascii=False)
    environment.globals["single_job_group"] = SINGLE_JOB_GROUP
    return environment.get_template(template).render(context)
