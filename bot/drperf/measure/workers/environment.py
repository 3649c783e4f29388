"""The environment variables of a worker."""

from collections.abc import Mapping
from pathlib import Path

from drperf.worker import startup
from drperf.worker.startup.sitecustomize import ROOT_SEPARATOR
from drperf.workspace.interpreter import scrubbed_environment, search_path, users_import_path
from drperf.workspace.trees import Tree

STARTUP = Path(startup.__file__).parent

_THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# If the sides shared these, one would run the kernels that the other compiled.
_COMPILE_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR")


def common_environment(origin: Path, threads: int | None, seed: int) -> dict[str, str]:
    """The variables that both sides of a pair share. Their fork server gets only these."""
    env = scrubbed_environment()
    if threads or not any(name in env for name in _THREAD_POOLS):
        env |= dict.fromkeys(_THREAD_POOLS, str(threads or 1))
    env.setdefault("PYTHONHASHSEED", str(seed))
    env.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the card
    search = [STARTUP, *(path for path in users_import_path() if not path.is_relative_to(origin))]
    return env | {"PYTHONPATH": search_path(search), "PYTHONDONTWRITEBYTECODE": "1"}


def worker_environment(
    common: Mapping[str, str], tree: Tree, origin: Path, cache_generation: int
) -> dict[str, str]:
    """`common`, and the variables by which `worker/startup` makes Python import from `tree`."""
    caches = tree.home / f"compiled-{cache_generation}"
    env = {**common, **{name: str(caches / name.lower()) for name in _COMPILE_CACHES}}
    search = [STARTUP, *(_in_tree(entry, tree, origin) for entry in users_import_path())]
    roots = [*(tree.checkout / root for root in tree.roots), tree.site]
    scripts = [tree.site / "bin"]
    if tree.dependencies:
        roots.append(tree.dependencies)
        scripts.append(tree.dependencies.parents[2] / "bin")
    return env | {
        "PWD": str(tree.checkout),
        "PYTHONPATH": search_path(search),
        "DRPERF_HOME": str(tree.home),
        "DRPERF_ROOTS": ROOT_SEPARATOR.join(map(str, roots)),
        "DRPERF_SCRIPTS": search_path(scripts),
        "DRPERF_MODULES": " ".join(sorted(tree.modules)),
    }


def _in_tree(entry: Path, tree: Tree, origin: Path) -> Path:
    """A folder of the user's checkout stands for the same folder of each side."""
    if entry.is_relative_to(origin) and (own := tree.checkout / entry.relative_to(origin)).exists():
        return own
    return entry
