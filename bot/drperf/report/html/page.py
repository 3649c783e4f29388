"""A page that is one file, needs no network, and runs no script but its own."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from drperf.text import one_line

_TEMPLATES = "drperf.templates"
_TABLE = ("address.js", "rows.js", "table.js", "theme.js")
_LONGEST_TEXT = 2000


def render(template: str, scripts: Sequence[str], data: object, **context: object) -> str:
    """`scripts` draw the cells of the table that `data` holds, and what opens under a row."""
    style, script = _asset("page.css"), "\n".join(map(_asset, ("dom.js", *scripts, *_TABLE)))
    return (
        _environment()
        .get_template(template)
        .render(
            context,
            data=_embed(data),
            style=Markup(style),
            script=Markup(script),
            policy=(
                f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
                "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
            ),
        )
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_TEMPLATES, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["line"] = lambda text: one_line(text, _LONGEST_TEXT)
    return environment


def _asset(name: str) -> str:
    return (resources.files(_TEMPLATES) / "html" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embed(data: object) -> Markup:
    """JSON in which nothing can end the element around it."""
    return Markup(to_json(data, inf_nan_mode="null").decode().replace("<", "\\u003c"))
