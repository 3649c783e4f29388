"""How a project's own workflow measures, so that main's history is measured the same way."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from drperf.errors import DrPerfError
from drperf.scaffold.jobs import INPUTS_OF_MEASURE, WorkflowJobs
from drperf.scaffold.update import updated, yaml_fields

_SHARED_INPUTS = (
    *INPUTS_OF_MEASURE,
    "token",
    "name",
    "config",
    "suite",
    "shards",
    "comment",
    "notify",
)
_OF_ITS_WORKFLOW = re.compile(r"\$\{\{[^}]*\b(matrix|needs|steps|env|inputs|event)\.")


def measuring_like(workflow: str, usual: WorkflowJobs) -> WorkflowJobs | None:
    """`None` if it has no one job that measures, or that job takes values from its workflow."""
    try:
        # Every value stays text, since `off` would turn into `false`.
        steps = list(_our_steps(yaml.load(updated(workflow, int(usual.timeout)), yaml.BaseLoader)))
        measuring = [(j, s) for j, s in steps if s["with"].get("step", "all") in ("all", "measure")]
        ((job, step),) = measuring
        given = {key: value for _, each in steps for key, value in each["with"].items()}
        inputs = {key: _line(key, given[key]) for key in _SHARED_INPUTS if key in given}
        runner, limit = json.dumps(job["runs-on"], ensure_ascii=False), job["timeout-minutes"]
    except (DrPerfError, AttributeError, KeyError, TypeError, ValueError):
        return None
    if _OF_ITS_WORKFLOW.search(f"{inputs}{runner}"):
        return None
    timeout = limit if str(limit).isdecimal() else usual.timeout
    return replace(usual, action=step["uses"], runner=runner, timeout=timeout, inputs=inputs)


def _our_steps(workflow: Any) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    for job in workflow["jobs"].values():
        for step in job.get("steps", ()):
            if "drperf" in step.get("uses", "").lower():
                yield job, {"with": {}} | step


def _line(key: str, value: str) -> str:
    style = "|" if "\n" in value else None
    node = yaml.ScalarNode("tag:yaml.org,2002:str", value, style=style)
    return yaml_fields({key: node})
