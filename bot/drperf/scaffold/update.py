"""Brings an older release's workflow up to date. The rest of the file stays as it is written."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from drperf.errors import DrPerfError
from drperf.scaffold.jobs import SINGLE_JOB_GROUP, WorkflowJobs
from drperf.storage import reading

CALLED = "/.github/workflows/measure.yml@"
_CARRIED_OVER = ("name", "uses", "with", "secrets", "permissions", "if", "needs")
_NOT_ON_A_RERUN = "${{ github.run_attempt == 1 }}"
# The group that older releases wrote. In it, a re-run of an older commit or a second workflow
# cancels the newest commit's job.
_RELEASED_GROUP = "drperf-${{ github.event.pull_request.number || github.run_id }}"


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    end: int
    text: str


def our_workflows(top: Path) -> dict[Path, str]:
    texts = {
        path: reading.decode(reading.read_bytes(path))
        for path in sorted((top / ".github/workflows").glob("*.y*ml"))
        if path.is_file()
    }
    return {path: text for path, text in texts.items() if "drperf" in (path.name + text).lower()}


def updated(text: str, timeout: int, action: str | None = None) -> str:
    """The workflow `text`, brought up to date. `action`, if given, replaces the one it names."""
    try:
        jobs = _entries(_fields(yaml.compose(text, yaml.SafeLoader)).get("jobs"))
        edits: list[_Edit] = []
        for key, job in jobs:
            if CALLED in _text(_fields(job).get("uses")):
                new = _plain_jobs(key.value, jobs, timeout)
                new = replace(new, action=action or new.action)
                edits.append(_replace_job(text, key, job, new))
            else:
                edits.extend(_mend_job(text, job, timeout, action))
        # An alias's place in the text is its anchor's.
        if edits and any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            raise DrPerfError("it has YAML aliases")
        for edit in sorted(edits, reverse=True):
            text = text[: edit.start] + edit.text + text[edit.end :]
        yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError) as error:
        raise DrPerfError(f"it is not plain YAML: {' '.join(str(error).split())}") from None
    return text


def _replace_job(text: str, key: Node, job: Node, new: WorkflowJobs) -> _Edit:
    indent, end = " " * key.start_mark.column, _end_of_line(text, job)
    if its_comments := re.match(rf"(\n{indent} +#.*)+", text[end:]):
        end += its_comments.end()
    return _Edit(key.start_mark.index, end, textwrap.indent(new.render(), indent).lstrip())


def _plain_jobs(name: str, jobs: list[tuple[Node, Node]], timeout: int) -> WorkflowJobs:
    """The three jobs that replace the job `name`, which calls the reusable workflow."""
    by_name = {key.value: _fields(job) for key, job in jobs}
    job = by_name[name]
    if unknown := [key for key in job if key not in _CARRIED_OVER]:
        raise DrPerfError(f"the job {name} has `{unknown[0]}`, which three jobs cannot share")
    if any(name in map(_text, _items(other.get("needs"))) for other in by_name.values()):
        raise DrPerfError(f"another job needs the job {name}")
    given = _fields(job.get("with"))
    if (forks := _text(given.pop("forks", None)).lower()) not in ("", "true", "false"):
        raise DrPerfError("`forks` is neither true nor false")
    inputs = {key: yaml_fields({key: value}) for key, value in given.items()}
    if token := _fields(job.get("secrets")).get("token"):
        inputs["token"] = yaml_fields({"token": token})
    elif _text(job.get("secrets")) == "inherit":
        inputs["token"] = "token: ${{ secrets.token || github.token }}"
    for key in ("runs-on", "control-runs-on", "timeout-minutes"):
        inputs.pop(key, None)
    return WorkflowJobs(
        action=_text(job["uses"]).replace(CALLED, "@"),
        runner=_runner(given.get("runs-on")) or '["self-hosted", "linux"]',
        control_runner=_runner(given.get("control-runs-on")) or WorkflowJobs.control_runner,
        timeout=_text(given.get("timeout-minutes")) or str(timeout),
        inputs=inputs,
        forks=forks == "true",
        prefix=f"{name}-" if len(jobs) > 1 else "",
        permissions=_in_one_line(job.get("permissions")) or WorkflowJobs.permissions,
        condition=_expression(" ".join(_text(job.get("if")).split())),
        needs=_in_one_line(job.get("needs")),
    )


def _runner(labels: Node | None) -> str:
    """The value for `runs-on`, from the JSON list of labels that the reusable workflow takes."""
    if (text := _text(labels).strip()).startswith("${{"):
        return json.dumps(f"${{{{ fromJSON({_expression(text)}) }}}}")
    return " ".join(text.splitlines())


def _expression(text: str) -> str:
    whole = re.fullmatch(r"\$\{\{\s*(.*?)\s*\}\}", text, re.DOTALL)
    if "${{" in (inner := whole[1] if whole else text):
        raise DrPerfError(f"{text} is not one expression")
    return inner


def _mend_job(text: str, node: Node, timeout: int, action: str | None) -> Iterator[_Edit]:
    """Edits that give a job which uses the action a time limit, and a harmless re-run."""
    job = _fields(node)
    names = ("drperf", (action or "drperf").partition("@")[0].lower())
    steps = [
        step
        for step in _items(job.get("steps"))
        if _text(_fields(step).get("uses")).lower().partition("@")[0].endswith(names)
    ]
    for step in steps:
        uses, inputs = _fields(step)["uses"], _fields(step).get("with")
        if action:
            yield _Edit(uses.start_mark.index, uses.end_mark.index, action)
        measures = _text(_fields(inputs).get("step")) in ("", "all", "measure")
        limit = _text(job.get("timeout-minutes")) or (timeout if measures else 30)
        line = f"timeout-minutes: {limit}"
        if step is steps[0] and "timeout-minutes" not in job:
            yield _add_after(text, node, "runs-on", line)
        if measures and inputs is None:
            yield _add_after(text, step, "uses", f"with:\n  {line}")
        elif measures and inputs and "timeout-minutes" not in (given := _fields(inputs)):
            yield _add_after(text, inputs, next(iter(given), ""), line)
    if steps:
        yield from _spare_newer_runs(_fields(job.get("concurrency")))


def _spare_newer_runs(concurrency: Mapping[str, Node]) -> Iterator[_Edit]:
    group, cancels = concurrency.get("group"), concurrency.get("cancel-in-progress")
    if group and _text(group) == _RELEASED_GROUP:
        quote = '"' if getattr(group, "style", None) else ""
        yield _Edit(group.start_mark.index, group.end_mark.index, quote + SINGLE_JOB_GROUP + quote)
    elif cancels and _text(cancels) == "true" and "run_attempt" not in _text(group):
        yield _Edit(cancels.start_mark.index, cancels.end_mark.index, f'"{_NOT_ON_A_RERUN}"')


def _add_after(text: str, mapping: Node, name: str, lines: str) -> _Edit:
    for key, value in _entries(mapping):
        if key.value == name and not getattr(mapping, "flow_style", None):
            end = _end_of_line(text, value)
            return _Edit(end, end, "\n" + textwrap.indent(lines, " " * key.start_mark.column))
    raise DrPerfError(f"line {mapping.start_mark.line + 1} has no place for timeout-minutes")


def _end_of_line(text: str, node: Node) -> int:
    """Where the node's last line ends. Its own mark may lie past the next key's comments."""
    while not isinstance(node, ScalarNode) and not getattr(node, "flow_style", None):
        node = node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1]
    end = len(text[: node.end_mark.index].rstrip())
    return end + len(text[end:].partition("\n")[0])


def _entries(node: Node | None) -> list[tuple[Node, Node]]:
    return list(node.value) if isinstance(node, MappingNode) else []


def _fields(node: Node | None) -> dict[str, Node]:
    return {_text(key): value for key, value in _entries(node)}


def _items(node: Node | None) -> list[Node]:
    return list(node.value) if isinstance(node, SequenceNode) else [node] if node else []


def _text(node: Node | None) -> str:
    return str(node.value) if isinstance(node, ScalarNode) else ""


def yaml_fields(fields: dict[str, Node]) -> str:
    """The fields as YAML. They stay nodes, since loading would turn `off` into `false`."""
    pairs = [(ScalarNode("tag:yaml.org,2002:str", key), value) for key, value in fields.items()]
    mapping = MappingNode("tag:yaml.org,2002:map", pairs)
    written = str(yaml.serialize(mapping, allow_unicode=True, width=10**6))
    return written.removesuffix("...\n").rstrip()


def _in_one_line(node: Node | None) -> str:
    if isinstance(node, MappingNode | SequenceNode):
        node.flow_style = True
    return yaml_fields({"key": node}).removeprefix("key: ") if node else ""
