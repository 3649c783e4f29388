"""Every public name, as the product has it today. Run this file to add new ones to surface.txt."""

import dataclasses
from pathlib import Path
from unittest import mock

import yaml
from jinja2 import Environment, Template, nodes
from schemas import SCHEMAS

from drperf.cli import build_parser
from drperf.github.planning.commands import COMMANDS
from drperf.model import Report
from drperf.report import (
    causes,
    coverage,
    effects,
    failures,
    figures,
    groups,
    markdown,
    mentions,
    view,
)

ROOT = Path(__file__).parents[2]
LIST = Path(__file__).with_name("surface.txt")

# What the manual calls each object of the templates' context.
OBJECTS = {
    "report": view.View,
    "group": view.Group,
    "row": view.Row,
    "figure": figures.Figure,
    "failure": failures.Fault,
    "effect": effects.Effect,
    "mention": mentions.Mention,
    "acceptance": view.Accepted,
    "cause": causes.Cause,
    "unexplained": causes.Unexplained,
    "coverage": coverage.DiffCoverage,
    "function": coverage.Function,
    "pull": markdown.PullContext,
}


def command_line():
    parser = build_parser()
    parsers = {"drperf": parser} | {f"drperf {n}": each for n, each in parser.commands.items()}
    for command, each in parsers.items():
        yield command
        for action in each._actions:
            names = action.option_strings or action.choices or [action.metavar]
            yield from (f"{command} {name}" for name in names)


def github():
    action = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
    yield from (f"action {kind[:-1]} {n}" for kind in ("inputs", "outputs") for n in action[kind])
    yield from (f"/perf {name}" for name in COMMANDS)


def keys(schema, path, definitions):
    """Such as `benchmarks[].metrics.*.verdict`, and then each value that it can take."""
    if schema.get("$ref", "#") != "#":
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    if path.endswith("failure.kind"):
        yield from (f"{path} = {value}" for value in schema["examples"])
    inner = [(choice, path) for choice in schema.get("anyOf", ())]
    inner += [(schema.get("items"), f"{path}[]"), (schema.get("additionalProperties"), f"{path}.*")]
    for key, field in schema.get("properties", {}).items():
        yield (named := f"{path}.{key}".lstrip("."))
        inner.append((field, named))
    for part, where in inner:
        if isinstance(part, dict):
            yield from keys(part, where, definitions)


def file_keys(name):
    schema = SCHEMAS[name]()
    return list(keys(schema, "", schema["$defs"]))


def template_variables():
    """By template, what it is really given."""
    given = {}

    def record(template, context):
        given.setdefault(template.name, set()).update(context)
        return ""

    report = Report(base="a" * 40, head="b" * 40, conclusion="incomplete", benchmarks=())
    pull = markdown.PullContext(1, "main")
    with mock.patch.object(Template, "render", record):
        markdown.render_comment(report, pull)
        markdown.render_notice("running", pull, report.head)
    return given


def fields(kind):
    names = [field.name for field in dataclasses.fields(kind) if field.name != "templates"]
    return names + [name for name, value in vars(kind).items() if isinstance(value, property)]


def row_macros():
    """Those that comment.md.j2 calls, since a project may replace either file without the other."""
    source = (ROOT / "templates/comment.md.j2").read_text(encoding="utf-8")
    used = Environment().parse(source).find_all(nodes.Getattr)
    return {each.attr for each in used if getattr(each.node, "name", "") == "shapes"}


def templates():
    for template, names in template_variables().items():
        yield from (f"{template} variable {name}" for name in names)
    yield from (f"rows.md.j2 macro {name}" for name in row_macros())
    yield from (f"template filter {name}" for name in markdown.FILTERS)
    yield from (f"template field report.groups.{name}" for name in groups.GROUPS)
    yield from (f"template field {n}.{f}" for n, kind in OBJECTS.items() for f in fields(kind))


def today():
    files = {"config": "config", "run": "run.json", "report": "report.json"}
    files |= {"history": "history.json", "history-entry": "history entry"}
    stored = (f"{title} {key}" for name, title in files.items() for key in file_keys(name))
    return {*command_line(), *github(), *stored, *templates()}


def frozen():
    return set(LIST.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    LIST.write_text("".join(f"{name}\n" for name in sorted(frozen() | today())), encoding="utf-8")
