"""Untrusted text as GitHub Markdown.

Code spans are the one place where GitHub neither formats, links nor mentions, so anything that
could do so goes into one. Every function bounds its output, and passes on `Markup` unchanged.
"""

import re
from functools import lru_cache
from urllib.parse import quote

from markupsafe import Markup

from drperf.text import one_line

MAX_LENGTH = 400

_WORD = re.compile(r"`([^`]+)`|[^\s`]+|`+")
_ACTIVE = re.compile(
    r"""[\\`*_~\[\]<>&|@#$/=]   # Markdown, HTML, mentions, references, maths
      | [.:](?![\d\s])\w | www\. | :\S  # hosts, schemes, :emoji:
      | [a-z]-\d | --           # GH-26, rules
      | [0-9a-f]{7}             # commits
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?= |$)")
_PUNCTUATED = re.compile(r"(\(*)(.+?)([).,;:]*)")


def code(text: object, limit: int = MAX_LENGTH) -> Markup:
    """An inline code span."""
    inner = _inert(one_line(str(text), limit)) or " "
    ticks = "`" * (_longest_ticks(inner) + 1)
    pad = " " if "`" in inner else ""
    return Markup(f"{ticks}{pad}{inner}{pad}{ticks}")


def prose(text: object) -> Markup:
    """Ordinary words as they are; `quoted` text and any word that could act, as code."""
    return text if isinstance(text, Markup) else _prose(one_line(str(text), MAX_LENGTH))


@lru_cache(maxsize=4096)  # labels and figures come back row after row
def _prose(line: str) -> Markup:
    # Two spans that touch would fuse their backticks into one longer delimiter.
    parts: list[str] = []
    end = 0
    for word in _WORD.finditer(line):
        gap, safe = line[end : word.start()], _word(word)
        touching = not gap and parts and parts[-1].endswith("`") and safe.startswith("`")
        parts += [" " if touching else gap, safe]
        end = word.end()
    return Markup(_LIST_MARKER.sub(r"\1\\\2", "".join(parts)))


def cell(text: object) -> Markup:
    """Text for a table cell, where a pipe ends the cell even inside a code span."""
    return Markup(str(prose(text)).replace("|", "\\|"))


def figure_cell(text: object) -> Markup:
    """A cell that stays on one line, however much room a long name takes beside it."""
    return Markup(str(cell(text)).replace(" ", "\N{NO-BREAK SPACE}"))


def link(text: object, url: str) -> Markup:
    return Markup(f"[{prose(text)}]({quote(url, safe=':/?#=&%@+')})")


def fence(lines: tuple[str, ...], language: str = "text") -> Markup:
    """A fenced block."""
    inner = "\n".join(_inert("".join(filter(str.isprintable, line))) for line in lines)
    ticks = "`" * max(3, _longest_ticks(inner) + 1)
    return Markup(f"{ticks}{language}\n{inner}\n{ticks}")


def _word(word: re.Match[str]) -> str:
    if word[1]:
        return str(code(word[1]))
    parts = _PUNCTUATED.fullmatch(word[0])
    if parts and _ACTIVE.search(word[0]):
        return f"{parts[1]}{code(parts[2])}{parts[3]}"
    return word[0]


def _inert(text: str) -> str:
    # The bot finds its own hidden comments in the raw body, where a code span is no protection.
    # GitHub's parser also gives up on very long delimiters, so backtick runs stay short.
    return re.sub("`{9,}", "```…", text.replace("<!--", "<! --"))


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
