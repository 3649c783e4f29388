"""From a user's file to text, JSON or TOML, however it was saved and within the limits."""

import gzip
import io
import json
import os
import re
import stat
import tomllib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from drperf.errors import DrPerfError
from drperf.limits import MAX_FILE_SIZE, MAX_JSON_OBJECTS, MAX_JSON_VALUES, MAX_NESTING
from drperf.spelling import quoted
from drperf.units import format_bytes

Name = Path | str  # what a message calls the file
_Parsed = TypeVar("_Parsed")

_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    _GZIP: "is compressed; unpack it with gunzip",
    b"PK\x03\x04": "is a binary file, a zip archive; unpack it",
    b"version https://git-lfs.": "is a Git LFS pointer; fetch the file with `git lfs pull`",
}
# C and C++ print these where Python's parser wants NaN. Strings are matched to be passed over.
_C_SPECIALS = re.compile(r'("(?:[^"\\]|\\.)*+"?)|-?\b(?:nan(?:\(ind\))?|inf\b)|-NaN')
# Spaces that TOML forbids, as in text that was pasted from a web page. Strings are passed over.
_ODD_SPACE = re.compile(r"""("(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)|[^\S\n\t]|\u200b""")
# The memory that tomllib takes for a dotted key grows with the square of its parts.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MAX_NESTING}}}")


def read_bytes(path: Path, limit: int = MAX_FILE_SIZE) -> bytes:
    """Read a file, or a pipe such as `<(command)`."""
    try:
        # Opened in the usual way, a pipe that nothing writes to would hang.
        with open(path, "rb", opener=lambda name, how: os.open(name, how | os.O_NONBLOCK)) as file:
            facts = os.fstat(file.fileno())
            if not (stat.S_ISREG(facts.st_mode) or stat.S_ISFIFO(facts.st_mode)):
                raise DrPerfError(f"{path} is a device, not a file")
            require_size(facts.st_size, limit, path)
            os.set_blocking(file.fileno(), True)
            data = file.read((facts.st_size or limit) + 1)
    except IsADirectoryError:
        raise DrPerfError(f"{path} is a folder, not a file") from None
    except OSError as error:
        raise DrPerfError(f"cannot read {path}: {error.strerror}") from None
    if not data and stat.S_ISFIFO(facts.st_mode):
        raise DrPerfError(f"{path} is a pipe, and nothing was written to it")
    require_size(len(data), limit, path)
    return data


def require_size(size: int, limit: int, name: Name) -> None:
    if size > limit:
        raise DrPerfError(f"{name} is too large: it is over the limit of {format_bytes(limit)}")


def gunzipped(data: bytes, name: Name) -> bytes:
    """Unpack `data` if it is gzipped."""
    if not data.startswith(_GZIP):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_SIZE + 1)
    except (OSError, EOFError, zlib.error):
        raise DrPerfError(f"{name} is a damaged or cut-off gzip file") from None
    require_size(len(data), MAX_FILE_SIZE, name)
    return data


def decode(data: bytes) -> str:
    """UTF-8, -16 or -32, or else Windows-1252, with plain newlines. It never fails.

    A statistical detector will not do: charset_normalizer takes the UTF-8 of `k="£5"` for cp1252.
    """
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if encoding == "utf-8" else encoding, errors="replace")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def text_of(data: bytes, name: Name) -> str:
    """`decode`, but a file that is not text is refused."""
    for start, fault in _NOT_TEXT.items():
        if data.startswith(start):
            raise DrPerfError(f"{name} {fault}")
    if "\0" in (text := decode(data)):
        raise DrPerfError(f"{name} is a binary file, not text")
    return text


def parse_json(text: str, name: Name) -> Any:
    # Counted in the text, which is quick and errs only upwards, before any memory is spent.
    if text.count("{") > MAX_JSON_OBJECTS:
        raise DrPerfError(f"{name} is too large: it has more than {MAX_JSON_OBJECTS:,} objects")
    if sum(map(text.count, ",:[")) > MAX_JSON_VALUES:
        raise DrPerfError(f"{name} is too large: it has more than {MAX_JSON_VALUES:,} values")
    try:
        return _within_limits(_load_json, text, name)
    except json.JSONDecodeError as error:
        raise DrPerfError(f"{name} is not valid JSON: {_json_fault(error)}") from None


def parse_toml(text: str, name: Name) -> dict[str, Any]:
    if _DEEP_KEY.search(text):
        raise _too_deep(name)
    try:
        return _within_limits(_load_toml, text, name)
    except tomllib.TOMLDecodeError as error:
        raise DrPerfError(f"{name} is not valid TOML: {_toml_fault(error, text)}") from None


def _load_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        if not _C_SPECIALS.match(text, error.pos):
            raise
        return json.loads(_C_SPECIALS.sub(lambda match: match[1] or "NaN", text), strict=False)


def _load_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return tomllib.loads(_ODD_SPACE.sub(lambda match: match[1] or " ", text))


def _within_limits(load: Callable[[str], _Parsed], text: str, name: Name) -> _Parsed:
    try:
        data = load(text)
    except RecursionError:
        raise _too_deep(name) from None
    except (json.JSONDecodeError, tomllib.TOMLDecodeError):
        raise
    except ValueError:
        raise DrPerfError(f"{name} holds a number with too many digits") from None
    _require_shallow(data, name)
    return data


def _require_shallow(data: object, name: Name) -> None:
    level: list[Any] = [[data]]
    containers = {dict, list}
    for _ in range(MAX_NESTING + 1):
        contents = (outer.values() if type(outer) is dict else outer for outer in level)
        level = [inner for items in contents for inner in items if type(inner) in containers]
    if level:
        raise _too_deep(name)


def _too_deep(name: Name) -> DrPerfError:
    return DrPerfError(f"{name} is nested too deeply: the limit is {MAX_NESTING} levels")


def _json_fault(error: json.JSONDecodeError) -> str:
    place = f"line {error.lineno}, column {error.colno}"
    if error.msg == "Extra data":
        return f"more text follows the document at {place}; give one run in each file"
    if re.search(r",\s*[\]}]$", error.doc[max(0, error.pos - 100) : error.pos + 1]):
        return f"there is a comma too many before {place}"
    at_end = error.pos and re.fullmatch(r"[\w.+\-\\]*\s*", error.doc[error.pos :])
    if at_end or error.msg.startswith("Unterminated string"):
        return f"it is cut off at {place}; what wrote it may have crashed or been stopped"
    return f"{error.msg.removesuffix(' at').lower()} at {place}"


def _toml_fault(error: tomllib.TOMLDecodeError, text: str) -> str:
    """The parser's error, the line, and for a value with no quotes how to write it."""
    place = re.search(r"at line (\d+), column \d+\)$", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1].strip()
    fault = f"{str(error)[:200]} in {quoted(line)}" if line else str(error)[:200]
    key, _, value = (part.strip() for part in line.partition(" #")[0].partition("="))
    bare = value.strip("“”„‘’")
    if not re.fullmatch(r"[\w-]{1,40}", key) or not re.fullmatch(r"""[^"'\[{\\]{1,80}""", bare):
        return fault if place else f"{fault}; the file may be cut off"
    mended = f"{key} = {bare.lower()}" if bare.lower() in ("true", "false") else f'{key} = "{bare}"'
    return fault if mended == line or "overwrite" in str(error) else f"{fault}; write {mended}"
