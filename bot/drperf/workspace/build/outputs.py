"""What a build leaves, gathered in one folder: `site` for what it installs, `code` for the rest."""

import os
import re
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from drperf.workspace.build.need import NATIVE_SOURCE
from drperf.workspace.build.shell import BuildFailed
from drperf.workspace.files import list_files, mirror
from drperf.workspace.project.layout import Layout
from drperf.workspace.trees import Tree

_ELF64 = b"\x7fELF\x02\x01"
_STRING_TABLE, _LOADED = 3, 2


@contextmanager
def gathered(checkout: Path, outputs: Path, layout: Layout | None) -> Iterator[None]:
    """Make `outputs` for a build, and afterwards copy there what it wrote in `checkout`.

    With a `layout`, only the files inside its packages count.
    """
    outputs.mkdir()
    before = _stamps(checkout)
    try:
        yield
    except BuildFailed:
        shutil.rmtree(outputs)
        raise
    packages = tuple(
        os.path.normpath(f"{root}/{name.replace('.', '/')}") + end
        for root in (layout.roots if layout else ())
        for name in (layout.modules if layout else ())
        for end in "/."
    )
    for name, _, _ in sorted(_stamps(checkout) - before):
        if layout and ".egg-info/" in name:  # it would stand in front of the dist-info
            (checkout / name).unlink()
            if not any((folder := (checkout / name).parent).iterdir()):
                folder.rmdir()
        elif not layout or (name.startswith(packages) and not name.endswith(".o")):
            mirror(checkout, outputs / "code", name)


def find_places(outputs: Path, tree: Tree) -> dict[str, str]:
    """Where each file of `site` goes, relative to the tree's home.

    A built package joins its source, so that one copy of it is on the import path.
    """
    checkout, places = tree.checkout, {}
    for built in (outputs / "site").glob("*"):
        roots = (checkout / root for root in tree.roots)
        home = next((root for root in roots if _is_source_of(built, root, checkout)), tree.site)
        inner = list_files(built) if built.is_dir() else ["."]
        for name in (str(Path(built.name, path)) for path in inner):
            places[name] = str((home / name).relative_to(tree.home))
    return places


def put_in_place(
    outputs: Path, tree: Tree, places: Mapping[str, str], copies: Mapping[str, str]
) -> None:
    """For each of the build's `copies`, the tree's own file counts, whichever side was built."""
    for name in list_files(outputs / "code"):
        mirror(outputs / "code", tree.checkout, name)
    for name, place in places.items():
        own = tree.checkout / copies[name] if name in copies else None
        if own != tree.home / place:
            mirror(outputs / "site", tree.home / place.removesuffix(name), name)
            if own and own.is_file():
                shutil.copy(own, tree.home / place)


def written_to_checkout(
    outputs: Path, places: Mapping[str, str], copies: Mapping[str, str]
) -> set[str]:
    """The paths of the checkout that `put_in_place` writes to."""
    written = (place for name, place in places.items() if place != f"code/{copies.get(name)}")
    joined = {place.removeprefix("code/") for place in written if place.startswith("code/")}
    return {*list_files(outputs / "code"), *joined}


def refer_to(outputs: Path, folder: Path) -> bool:
    """Whether `outputs` would stop working once `folder` is gone. Debug data does not count."""
    for name in list_files(outputs):
        file = outputs / name
        content = bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
        if bytes(folder) not in content or file.suffix in (".c", ".cpp", ".d", ".json", ".txt"):
            continue
        if content.startswith(_ELF64):
            content = _loaded(content, _STRING_TABLE)  # the libraries it needs, and their folders
        elif b"\0" in content:
            continue
        if bytes(folder) in content:
            return True
    return False


def may_open(outputs: Path, home: Path) -> bool:
    """Whether `outputs` name a path in `home`, through which head would reach base's files.

    A compiled source's name does not count: assertions hold those.
    """
    path = re.compile(re.escape(bytes(home)) + rb"[^\0\s\"':]*")
    for name in list_files(outputs):
        file = outputs / name
        if file.is_symlink() or file.suffix in (".a", ".d") or NATIVE_SOURCE.fullmatch(name):
            continue
        content = file.read_bytes()
        named = path.findall(_loaded(content) if content.startswith(_ELF64) else content)
        if not all(NATIVE_SOURCE.fullmatch(os.fsdecode(found)) for found in named):
            return True
    return False


def _stamps(checkout: Path) -> set[tuple[str, int, int]]:
    facts = {name: (checkout / name).lstat() for name in list_files(checkout)}
    return {(name, fact.st_size, fact.st_mtime_ns) for name, fact in facts.items()}


def _is_source_of(built: Path, root: Path, checkout: Path) -> bool:
    if not built.is_dir():  # a module compiled from Python, whose source would be found first
        return (root / f"{built.name.partition('.')[0]}.py").is_file()
    source = root / built.name
    inside = source.is_dir() and source.resolve().is_relative_to(checkout)
    return built.name != "bin" and inside and any(source.rglob("*.py"))


def _loaded(elf: bytes, only: int | None = None) -> bytes:
    """The sections of an ELF file that are there when it runs, or those of one kind."""
    try:
        (table,), (size, count) = (
            struct.unpack_from("<Q", elf, 40),
            struct.unpack("<HH", elf[58:62]),
        )
        sections = [struct.unpack_from("<4xIQ8xQQ", elf, table + i * size) for i in range(count)]
    except struct.error:
        return elf
    return b"".join(
        elf[start : start + length]
        for kind, flags, start, length in sections
        if only in (None, kind) and flags & _LOADED
    )
