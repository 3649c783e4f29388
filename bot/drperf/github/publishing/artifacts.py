"""Downloading the results that another workflow run left. A fork may have made every byte."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from drperf.errors import DrPerfError
from drperf.github.api.client import Client
from drperf.github.api.payloads import Artifact
from drperf.github.runner.folders import ERROR_FILE
from drperf.github.runner.inputs import Inputs
from drperf.limits import MAX_FILE_SIZE
from drperf.storage import RUN_FILE, write_text
from drperf.units import MOST_SHARDS

MAX_ARCHIVE = 256 * 2**20
_MAX_FILES = 4  # a real one has one


def download_results(client: Client, run: int, inputs: Inputs, results: Path) -> None:
    """Give each artifact a folder in `results`, with its outcome or the reason why it has none."""
    room = MAX_FILE_SIZE
    if artifacts := _choose(client.artifacts(run), inputs):
        shutil.rmtree(results, ignore_errors=True)
    for number, artifact in enumerate(artifacts, start=1):
        folder = results / f"artifact-{number}"
        try:
            with tempfile.TemporaryFile() as archive:
                client.download(artifact, archive, MAX_ARCHIVE)
                room -= _unpack(archive, folder, room)
        except DrPerfError as error:
            write_text(folder / ERROR_FILE, str(error))


def _choose(artifacts: list[Artifact], inputs: Inputs) -> list[Artifact]:
    # A repeated job uploads under the same name again, and may get a lower id.
    in_order = sorted(artifacts, key=lambda a: (a.created_at or "", a.id))
    latest = {a.name: a for a in in_order if not a.expired}
    ours = inputs.artifact_prefix
    # As action.yml names them; the last is for a workflow that uploads by itself.
    for prefix in (f"{ours}.results", f"{ours}.report", f"drperf-{inputs.name}"):
        if found := [latest[key] for key in sorted(latest) if key.startswith(prefix)]:
            return found[:MOST_SHARDS]
    return []


def _unpack(archive: IO[bytes], folder: Path, room: int) -> int:
    """Take out only the files that we read, under names of our own. Returns their size."""
    used = 0
    try:
        with zipfile.ZipFile(archive) as contents:
            names = {m: PurePosixPath(m.filename).name for m in contents.infolist()}
            wanted = [m for m, name in names.items() if name in (RUN_FILE, ERROR_FILE)]
            places: dict[PurePosixPath, Path] = {}
            for member in wanted[:_MAX_FILES]:
                # Reading a member of any other kind unpacks more than was asked for.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise zipfile.BadZipFile("it is compressed in an unusual way")
                with contents.open(member) as file:
                    data = file.read(room - used + 1)
                used += len(data)
                if used > room:
                    raise DrPerfError(f"The artifact's {names[member]} is over the size limit.")
                parent = PurePosixPath(member.filename).parent
                place = places.setdefault(parent, folder / f"part-{len(places) + 1}")
                place.mkdir(parents=True, exist_ok=True)
                (place / names[member]).write_bytes(data)
    # zipfile raises RuntimeError for an encrypted member.
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise DrPerfError(f"The artifact is not a usable zip file: {error}") from None
    return used
