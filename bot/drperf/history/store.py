"""The ref refs/drperf/history: files that are only ever added, in commits of their own.

No two different files have one path, so the union of two copies loses nothing. The ref moves only
from the commit that a writer last saw, here and on the remote, and a writer who lost starts again.
"""

import hashlib
import json
import os
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from pydantic import ValidationError

from drperf.errors import DrPerfError
from drperf.limits import MAX_FILE_SIZE
from drperf.model.entry import BareEntry, Entry
from drperf.model.history import Damage
from drperf.model.validation import first_fault
from drperf.storage import FORMAT
from drperf.storage.scratch import scratch_folder
from drperf.text import one_line
from drperf.units import format_bytes
from drperf.workspace.git import Repository, remote_name

REF = "refs/drperf/history"

Kind = TypeVar("Kind", bound=BareEntry)

_NAME = re.compile(r"([0-9a-f]{40,64})-([0-9a-f]{12})-")
_TRIES, _TRIES_UNOPPOSED = 40, 3
_BATCH = 16 * 2**20
_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Dr. Perf"), ("EMAIL", "drperf@example.invalid"))
}
_PUSH = (
    "push",
    "--quiet",
    "--no-verify",
    "--no-signed",
    "--no-follow-tags",
    "--recurse-submodules=no",
)
_FETCH = (
    *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-filter"),
    *("--no-recurse-submodules", "--no-prune", "--refmap="),
)


class File(NamedTuple):
    path: str
    blob: str
    size: int

    @property
    def commit(self) -> str | None:
        """As its name has it, so that it need not be read to be passed over."""
        return (named := _NAME.match(self.path.rpartition("/")[2])) and named[1]

    @property
    def base_prefix(self) -> str | None:
        return (named := _NAME.match(self.path.rpartition("/")[2])) and named[2]


class Store:
    def __init__(self, repo: Repository, name: str = "") -> None:
        """Each `name`, such as a kind of runner, has a history of its own in the ref."""
        self._repo, self._folder = repo, name or "default"

    def files(self) -> list[File]:
        return [
            each for each in self._list(self._tip()) if each.path.startswith(f"{self._folder}/")
        ]

    def read(self, files: Sequence[File], kind: type[Kind]) -> Iterator[tuple[File, Kind | Damage]]:
        for batch in _batches(files):
            for file, data in zip(batch, self._contents(batch), strict=True):
                yield file, _parse(file, data, kind)

    def whole(self, file: File) -> Entry | None:
        ((_, entry),) = self.read([file], Entry)
        return entry if isinstance(entry, Entry) else None

    def add(self, entry: Entry) -> None:
        fields = entry.model_dump(exclude_defaults=True)
        text = json.dumps(
            {"format": entry.format, **fields}, separators=(",", ":"), ensure_ascii=False
        )
        data = f"{text}\n".encode(errors="replace")
        name = f"{entry.commit}-{entry.base[:12]}-{hashlib.sha256(data).hexdigest()[:12]}.json"
        blob = (
            self._repo.feed(data, "hash-object", "-w", "--no-filters", "--stdin").decode().strip()
        )
        added = {f"{self._folder}/{name[:2]}/{name}": blob}
        message = f"Compare {entry.commit[:12]} with {entry.base[:12]}"
        self._advance(lambda tip: self._commit(tip, added, message))

    def pull(self) -> str | None:
        """Take in the remote's files, if there is a remote. Returns the commit that it is at."""
        if (remote := remote_name(self._repo)) is None:
            return None
        listed = (
            row.split("\t") for row in self._repo.run("ls-remote", "--", remote, REF).split("\n")
        )
        theirs = next((row[0] for row in listed if row[-1] == REF), None)
        if theirs and theirs != self._tip():
            self._repo.run(*_FETCH, "--", remote, REF)
            self._advance(lambda tip: self._joined(tip, theirs))
        return theirs

    def push(self) -> None:
        remote, unopposed, theirs = self.require_remote(), 0, self.pull()
        for attempt in range(1, _TRIES + 1):
            if (tip := self._tip()) in (None, theirs):
                return
            try:
                self._repo.run(*_PUSH, "--", remote, f"{tip}:{REF}")
                return
            except DrPerfError as error:
                _back_off(attempt)
                before, theirs = theirs, self.pull()
                unopposed = unopposed + 1 if theirs == before else 0
                if unopposed == _TRIES_UNOPPOSED or attempt == _TRIES:
                    raise DrPerfError(f"cannot push {REF} to {remote}: {error}") from None

    def require_remote(self) -> str:
        if (remote := remote_name(self._repo)) is None:
            raise DrPerfError(f"{self._repo.path} has no remote to push {REF} to")
        return remote

    def _tip(self) -> str | None:
        return self._repo.ask("rev-parse", "--verify", "--quiet", REF)

    def _list(self, commit: str | None) -> list[File]:
        if commit is None:
            return []
        files = []
        for row in self._repo.entries("ls-tree", "-r", "-z", "--long", "--full-tree", commit):
            facts, _, path = row.partition("\t")
            _, kind, blob, size = facts.split()
            if kind == "blob":  # one that git has lost has no size
                files.append(File(path, blob, int(size) if size.isdecimal() else 0))
        return files

    def _contents(self, files: Sequence[File]) -> list[bytes | None]:
        """`None` for one that git cannot read."""
        if files[0].size > MAX_FILE_SIZE:  # which is alone in its batch
            return [None]
        asked = "".join(f"{file.blob}\n" for file in files).encode()
        try:
            output = self._repo.feed(asked, "cat-file", "--batch")
        except DrPerfError:
            return [self._contents([file])[0] for file in files] if files[1:] else [None]
        contents: list[bytes | None] = []
        start = 0
        for _ in files:
            end = output.index(b"\n", start)
            size, start = output[start:end].split()[-1], end + 1
            contents.append(output[start : start + int(size)] if size.isdigit() else None)
            start += int(size) + 1 if size.isdigit() else 0
        return contents

    def _joined(self, ours: str | None, theirs: str) -> str:
        """A commit that descends from `theirs`, and has the files of both."""
        shared = ours and self._repo.ask("merge-base", ours, theirs)
        if ours is None or shared in (ours, theirs):
            return ours if ours and shared == theirs else theirs
        # What both had and they lack was removed on purpose.
        known = {file.path for commit in (theirs, shared) for file in self._list(commit)}
        added = {file.path: file.blob for file in self._list(ours) if file.path not in known}
        return (
            self._commit(theirs, added, "Add comparisons from another clone") if added else theirs
        )

    def _commit(self, parent: str | None, blobs: Mapping[str, str], message: str) -> str:
        with scratch_folder() as scratch:
            git = self._repo.with_env(GIT_INDEX_FILE=str(scratch / "index"), **_AUTHOR)
            plain = ("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
            git.run(*plain, "read-tree", "--no-sparse-checkout", parent or "--empty")
            rows = "".join(f"100644 {blob}\t{path}\0" for path, blob in blobs.items())
            git.feed(os.fsencode(rows), *plain, "update-index", "-z", "--index-info")
            tree = git.run(*plain, "write-tree", "--missing-ok")
            parents = ("-p", parent) if parent else ()
            return git.run("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)

    def _advance(self, successor: Callable[[str | None], str]) -> None:
        for attempt in range(1, _TRIES + 1):
            tip = self._tip()
            moving = ("update-ref", REF, successor(tip), tip or "")
            try:
                self._repo.run(*moving)
                return
            except DrPerfError:
                if attempt == _TRIES or (attempt >= _TRIES_UNOPPOSED and tip == self._tip()):
                    raise
                _back_off(attempt)


def _back_off(attempt: int) -> None:
    """By lot, so that writers who collided do not do so again."""
    time.sleep(random.uniform(0, min(0.2 * attempt, 3)))


def _batches(files: Sequence[File]) -> Iterator[Sequence[File]]:
    start, size = 0, 0
    for index, file in enumerate(files):
        if size + file.size > _BATCH and index > start:
            yield files[start:index]
            start, size = index, 0
        size += file.size
    if files:
        yield files[start:]


def _parse(file: File, data: bytes | None, kind: type[Kind]) -> Kind | Damage:
    if file.size > MAX_FILE_SIZE:
        reason = f"it is over the limit of {format_bytes(MAX_FILE_SIZE)}"
    elif data is None:
        reason = "git cannot read it"
    else:
        try:
            return kind.model_validate_json(data)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            number = first["input"] if first["loc"] == ("format",) else None
            is_later = type(number) is int and number > FORMAT
            reason = f"it has format {number}; upgrade drperf" if is_later else first_fault(invalid)
    return Damage(file=one_line(file.path), reason=one_line(reason, 200))
