"""What a build made of the checkout's files: which shaped it, and which it only copied."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from pathlib import Path, PurePosixPath

from pydantic import Field

from drperf.model import Record
from drperf.workspace.build.need import NATIVE_SOURCE
from drperf.workspace.build.watching import Watcher
from drperf.workspace.files import list_files
from drperf.workspace.project.packaging_files import PACKAGING_FILES, read_text

ANY_SUFFIX = "*"
FOR_BUILDS = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|MANIFEST\.in|(pdm|hatch)_build\.py|hatch\.toml"
    r"|CMake\w+\.(txt|json)|.*\.(cmake|mk)|meson[._](build|options(\.txt)?)|Cargo\.(toml|lock)"
    r"|\.git(attributes|modules)"
)
_ABOUT = r"(.*/)?(readme|licen[sc]e|copying|notice|authors|change(s|log)|history)(\.(txt|md|rst))?"
PROSE = re.compile(rf"(?i).*\.(md|rst|adoc)|{_ABOUT}")

_FILE = "reads.json"
_LONGEST_SCRIPT = 2**20
_NAME = re.compile(r"[\w.+-]+")
_LISTING = re.compile(
    r"\b((?i:[ir]?glob(_recurse)?)|listdir|iterdir|scandir|walk(_packages)?|iter_modules)\b"
    r"|\bwildcard\b|(\$\(|`|^\s*)(shell )?(ls|find) |\bfor \w+ in [\w./$-]*\*"
)
_FROM_GIT = re.compile(r"\bgit\W{1,6}(archive|cat-file|worktree|(show|clone)\W{1,6}(\S*HEAD:|\. ))")


class Reads(Record):
    """Paths are relative to the checkout."""

    inputs: frozenset[str] = frozenset()
    copies: dict[str, str] = Field(default_factory=dict)  # each one's source, by its name in `site`
    listed: frozenset[str] = frozenset()  # folders
    sought: frozenset[str] = frozenset()  # the suffixes that it may look for there
    words: frozenset[str] = frozenset()  # of its scripts, which may test for a file by its name


def record_reads(seen: Watcher, outputs: Path, command: str | None) -> None:
    """Leave the record among `outputs`, unless the build may have read what was not seen."""
    if not seen.complete:
        return
    site = outputs / "site"
    copies = _find_copies(seen, site)
    read = seen.originals & {*seen.reads, *seen.altered}
    inputs = read - {*copies.values(), *_in_metadata(seen.checkout, read, site)}
    scripts = "\n".join([command or "", *_scripts(seen.checkout, inputs)])
    if _FROM_GIT.search(scripts):
        return
    sought = {
        *_unnamed(seen.checkout, inputs),
        *(_globbed(scripts) if command is None else [ANY_SUFFIX]),
    }
    reads = Reads(
        inputs=inputs,
        copies=copies,
        listed=frozenset(seen.listed),
        sought=frozenset(sought),
        words=frozenset(_NAME.findall(scripts) + re.findall(r"\w+", scripts)),
    )
    try:
        text = reads.model_dump_json()
    except ValueError:  # a name that is not UTF-8
        return
    (outputs / _FILE).write_text(text, encoding="utf-8")


def load_reads(outputs: Path) -> Reads | None:
    try:
        return Reads.model_validate_json((outputs / _FILE).read_bytes())
    except (OSError, ValueError):
        return None


def _find_copies(seen: Watcher, site: Path) -> dict[str, str]:
    """A copy has its source's name and content, and the one read that made it was the only one."""
    # A tool that first copies the whole tree elsewhere reads even these only once.
    if not any(n > 1 and Path(path).name in PACKAGING_FILES for path, n in seen.reads.items()):
        return {}
    namesakes = defaultdict(list)
    for path in seen.reads:
        namesakes[Path(path).name].append(path)
    installed = [name for name in list_files(site) if not re.match(r"bin/|[^/]*-info/", name)]
    compiled = {name.partition(".")[0] for name in installed if name.endswith(".so")}
    copies, rewritten = {}, set()
    for name in installed:
        file, read = PurePosixPath(name), namesakes[Path(name).name]
        alike = [path for path in read if f"/{path}".endswith(f"/{name}")]
        sources = [path for path in read if path in seen.originals and path not in seen.altered]
        source = _closest(name, [s for s in sources if _same(seen.checkout / s, site / name)])
        if source is None:
            if set(alike) & set(sources) and "version" not in file.name:
                rewritten.add(file.suffix)
        # With the copies on the way, such as those in `build/lib`, which a script may run.
        elif all(seen.reads[path] == 1 for path in (source, *alike)):
            copies[name] = source
    # What rewrites some files may have found nothing to do in others, and yet would on head.
    return {
        name: source
        for name, source in copies.items()
        if Path(name).suffix not in rewritten and name.removesuffix(".py") not in compiled
    }


def _closest(name: str, sources: Iterable[str]) -> str | None:
    """The one of `sources` whose path ends most like `name`, and is the shortest of those."""
    ending = name.split("/")[::-1]
    ranked = defaultdict(list)
    for source in sources:
        parts = source.split("/")[::-1]
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(ending, parts, strict=False))
        ranked[len(list(shared)), -len(parts)].append(source)
    best = ranked[max(ranked)] if ranked else []
    return best[0] if len(best) == 1 else None


def _same(source: Path, copy: Path) -> bool:
    if source.is_symlink() or copy.is_symlink() or source.stat().st_size != copy.stat().st_size:
        return False
    return source.read_bytes() == copy.read_bytes()


def _in_metadata(checkout: Path, read: Iterable[str], site: Path) -> Iterator[str]:
    """The readme and the licence, which are read for the package's description."""
    files = filter(Path.is_file, site.glob("*.dist-info/**/*"))
    described = "".join("".join(map(read_text, files)).split())
    for path in filter(re.compile(_ABOUT, re.I).fullmatch, read):
        if (text := "".join(read_text(checkout / path).split())) and text in described:
            yield path


def _scripts(checkout: Path, inputs: Iterable[str]) -> Iterator[str]:
    for path in inputs:
        file = checkout / path
        if NATIVE_SOURCE.fullmatch(path) or PROSE.fullmatch(path) or not file.is_file():
            continue
        if file.stat().st_size <= _LONGEST_SCRIPT and b"\0" not in (data := file.read_bytes()):
            yield data.decode(errors="replace")


def _unnamed(checkout: Path, inputs: Collection[str]) -> set[str]:
    """The suffixes of the inputs that no build file names, and that a pattern may have found."""
    own = {path for path in inputs if FOR_BUILDS.fullmatch(Path(path).name)}
    named = set(_NAME.findall("\n".join(_scripts(checkout, own))))
    return {Path(p).suffix for p in inputs if p not in own and Path(p).name not in named}


def _globbed(scripts: str) -> Iterator[str]:
    """The suffixes in the lines that list a folder."""
    for line in scripts.splitlines():
        patterns = re.findall(r"\*(\.\w+)(?![\w*?\[.])", line)
        if _LISTING.search(line) and not re.match(r"\s*(#|import \w+$|from \w+ import \w+$)", line):
            yield from patterns or [ANY_SUFFIX]
