"""What a build leaves, gathered in one folder: `site` for what it installs, `code` for the rest."""

import os
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

from drperf.workspace.git.checkout import mirror
from drperf.workspace.project.layout import Layout

Stamps = dict[str, tuple[int, int]]

_ELF64 = b"\x7fELF\x02\x01"
_STRING_TABLE, _LOADED = 3, 2


def stamp_files(checkout: Path) -> Stamps:
    facts = {name: (checkout / name).lstat() for name in _files(checkout)}
    return {name: (fact.st_size, fact.st_mtime_ns) for name, fact in facts.items()}


def gather(checkout: Path, before: Stamps, products: Path, layout: Layout | None) -> None:
    """Copy the files that a build wrote among the source: with `layout`, those in its packages."""
    places = tuple(
        os.path.normpath(f"{root}/{name.replace('.', '/')}") + end
        for root in (layout.roots if layout else ())
        for name in (layout.modules if layout else ())
        for end in "/."
    )
    for name, stamp in stamp_files(checkout).items():
        if before.get(name) == stamp:
            continue
        if layout and ".egg-info/" in name:  # it would stand in front of the dist-info
            (checkout / name).unlink()
            if not any((folder := (checkout / name).parent).iterdir()):
                folder.rmdir()
        elif not layout or (name.startswith(places) and not name.endswith(".o")):
            mirror(checkout, products / "code", name)


def put_in_place(products: Path, checkout: Path, site: Path, layout: Layout) -> None:
    """Join each built package to its source, so that one copy of it is on the import path."""
    for name in _files(products / "code"):
        mirror(products / "code", checkout, name)
    for built in (products / "site").glob("*"):
        roots = (checkout / root for root in layout.roots)
        home = next((root for root in roots if _is_source_of(built, root, checkout)), site)
        if built.is_dir():
            for name in _files(built):
                mirror(built, home / built.name, name)
        else:
            mirror(built.parent, home, built.name)
    shutil.rmtree(products)


def refer_to(products: Path, folder: Path) -> bool:
    """Whether they would stop working once `folder` is gone. Debug information does not count."""
    for name in _files(products):
        file = products / name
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


def _is_source_of(built: Path, root: Path, checkout: Path) -> bool:
    if not built.is_dir():  # a module compiled from Python, whose source would be found first
        return (root / f"{built.name.partition('.')[0]}.py").is_file()
    source = root / built.name
    inside = source.is_dir() and source.resolve().is_relative_to(checkout)
    return built.name != "bin" and inside and any(source.rglob("*.py"))


def _dynamic_strings(elf: bytes) -> bytes:
    """Where a library names the libraries that it needs, and the folders to find them in."""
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


def _files(top: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(top):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        here = Path(parent).relative_to(top)
        yield from (str(here / name) for name in (*files, *links))
