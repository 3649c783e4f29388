"""Starts a worker under a private package name, so that its modules shadow none of the user's."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

PACKAGE = "_drperf_worker"
TOO_OLD = 86
TRACED_CHILDREN = "DRPERF_TRACED_CHILDREN"


def keep_bytecode_in(cache: str) -> None:
    """Write bytecode to `cache`, never to the user's environment, but still read what is there."""
    loader = importlib.machinery.SourceFileLoader
    read = loader.get_data

    def get_data(self: importlib.machinery.SourceFileLoader, path: str) -> bytes:
        try:
            return read(self, path)
        except OSError:
            if not str(path).startswith(cache):
                raise
            folder, _, name = str(path)[len(cache) :].rpartition("/")
            return read(self, f"{folder}/__pycache__/{name}")

    loader.get_data = get_data  # type: ignore[method-assign, assignment]
    sys.pycache_prefix = cache
    sys.dont_write_bytecode = False


def launch_rank(
    rank: int, bytecode_cache: str, job_files: "list[str]", function: object, args: object
) -> None:
    """Stands in for the function that a script gives to `torch.multiprocessing.spawn`."""
    launch(bytecode_cache, job_files[rank], (function, args))


def launch(bytecode_cache: str, job_file: str, spawned: object = None) -> None:
    if sys.hexversion < 0x03090000:
        sys.exit(TOO_OLD)
    keep_bytecode_in(bytecode_cache)
    # As activating it would, so that a benchmark finds the `python` and `ninja` beside it.
    tools = str(Path(sys.executable).parent) if sys.prefix != sys.base_prefix else None
    search = (os.environ.get("DRPERF_SCRIPTS"), tools, os.environ.get("PATH", os.defpath))
    os.environ["PATH"] = os.pathsep.join(filter(None, search))
    load("main").main(job_file, spawned)


def load(module: str) -> ModuleType:
    spec = importlib.machinery.ModuleSpec(PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(Path(__file__).parent.parent)]
    sys.modules.setdefault(PACKAGE, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{PACKAGE}.{module}")


if __name__ == "__main__":
    launch(*sys.argv[1:])
