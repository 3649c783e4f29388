"""report.html: one file that needs no network, and runs no script but its own."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup
from pydantic_core import to_json

from drperf.model import Report, Run
from drperf.report.facts import machine_facts, run_facts
from drperf.report.html.logs import LogReader
from drperf.report.html.names import readable
from drperf.report.html.table import build_table, highlights, plain_rows
from drperf.report.mentions import describe
from drperf.report.view import build_view
from drperf.text import one_line

_TEMPLATES = "drperf.templates"
_SCRIPTS = (
    "dom.js",
    "charts.js",
    "flame.js",
    "details.js",
    "address.js",
    "rows.js",
    "table.js",
    "theme.js",
)
_LONGEST_TEXT = 2000


def render_html(report: Report, run: Run | None = None, log_folders: Sequence[Path] = ()) -> str:
    """Samples and flame graphs come from `run`, and logs from the first folder that has them."""
    view = build_view(report)
    logs = LogReader(log_folders)
    table = build_table(report, view, run, logs)
    style, script = _asset("report.css"), "\n".join(map(_asset, _SCRIPTS))
    return _template().render(
        report=view,
        mentions=[
            describe(replace(mention, names=tuple(map(readable, mention.names))))
            for mention in (*view.doubts, *view.cautions, *view.suite_changes, *view.omissions)
        ],
        highlights=highlights(table),
        flagged=sum(row["flagged"] for row in table["rows"]),
        plain_rows=plain_rows(table),
        facts={"Machine": machine_facts(report), "Run": run_facts(report)},
        data=_embed({**table, "logs": logs.texts}),
        style=Markup(style),
        script=Markup(script),
        policy=(
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        ),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(_TEMPLATES, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["line"] = lambda text: one_line(text, _LONGEST_TEXT)
    return environment.get_template("report.html.j2")


def _asset(name: str) -> str:
    return (resources.files(_TEMPLATES) / "html" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embed(data: object) -> Markup:
    """JSON in which nothing can end the element around it."""
    return Markup(to_json(data, inf_nan_mode="null").decode().replace("<", "\\u003c"))
