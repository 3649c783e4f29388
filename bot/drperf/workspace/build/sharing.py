"""Whether a change can alter a build, judged by what base's build read. In doubt, it can."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from drperf.workspace.build.need import NATIVE_SOURCE
from drperf.workspace.build.reads import ANY_SUFFIX, FOR_BUILDS, PROSE, Reads

_PICTURES = (".png", ".jpg", ".gif", ".svg")


@dataclass(frozen=True)
class Change:
    path: str
    kind: Literal["edited", "added", "removed", "other"]  # other: a link, a folder or a submodule
    folder: str = "."  # the nearest that both sides have
    usual: bool = False  # whether base has files with its suffix in that folder


def describe_change(base: Path, head: Path, path: str) -> Change:
    old, new = base / path, head / path
    if any(file.is_symlink() or file.is_dir() for file in (old, new)):
        return Change(path, "other")
    if old.exists() and new.exists():
        return Change(path, "edited")
    folder = next(up for up in Path(path).parents if (base / up).is_dir() and (head / up).is_dir())
    usual = any(file.suffix == old.suffix and file.is_file() for file in (base / folder).iterdir())
    return Change(path, "added" if new.exists() else "removed", str(folder), usual)


def first_to_alter(
    changes: Iterable[Change], reads: Reads | None, written: Collection[str], moved: Collection[str]
) -> str | None:
    """The path of the first change that may alter the build.

    The build's own files are `written` to the checkout, and it copied the `moved` to another path.
    """
    if reads is None:
        return next((change.path for change in changes), None)
    packed = {path.partition("/")[0] for path in moved}
    for change in changes:
        path = change.path
        if (
            change.kind == "other"
            or NATIVE_SOURCE.fullmatch(path)
            or FOR_BUILDS.fullmatch(PurePosixPath(path).name)
            or path in reads.inputs
            or path in written
        ):
            return path
        # Only a build can tell which files of a package that runs from elsewhere it would take.
        if change.kind != "edited" and (
            path.partition("/")[0] in packed or _may_be_noticed(change, reads)
        ):
            return path
    return None


def _may_be_noticed(change: Change, reads: Reads) -> bool:
    """Whether the build would see that a file came or went."""
    file = PurePosixPath(change.path)
    names = {*file.relative_to(change.folder).parts, *([file.stem] if file.suffix == ".py" else [])}
    if names & reads.words:
        return True
    if change.folder not in reads.listed:
        return False
    if file.suffix in reads.sought:
        return True
    # Packaging tools list every folder, so that alone says little.
    if PROSE.fullmatch(change.path) or (file.suffix in _PICTURES and "doc" in file.parts[0]):
        return False
    return ANY_SUFFIX in reads.sought or not (change.usual or file.suffix in (".py", ".pyi"))
