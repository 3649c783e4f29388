"""What a build leaves, gathered in one folder: `site` for what it installs, `code` for the rest."""

import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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


def put_in_place(outputs: Path, tree: Tree) -> None:
    """Join each built package to its source, so that one copy of it is on the import path."""
    checkout = tree.checkout
    for name in list_files(outputs / "code"):
        mirror(outputs / "code", checkout, name)
    for built in (outputs / "site").glob("*"):
        roots = (checkout / root for root in tree.roots)
        home = next((root for root in roots if _is_source_of(built, root, checkout)), tree.site)
        if built.is_dir():
            for name in list_files(built):
                mirror(built, home / built.name, name)
        else:
            mirror(built.parent, home, built.name)
    shutil.rmtree(outputs)


def refer_to(outputs: Path, folder: Path) -> bool:
    """Whether `outputs` would stop working once `folder` is gone. Debug data does not count."""
    for name in list_files(outputs):
        file = outputs / name
        content = bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
        if bytes(folder) not in content or file.suffix in (".c", ".cpp", ".d", ".json", ".txt"):
            continue
        if content.startswith(_ELF64):
            content = _dynamic_strings(content)
        elif b"\0" in content:
            continue
        if bytes(folder) in content:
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


def _dynamic_strings(elf: bytes) -> bytes:
    """The part of an ELF file that names the libraries it needs, and their folders."""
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
        if kind == _STRING_TABLE and flags & _LOADED
    )
