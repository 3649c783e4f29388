"""A worker's orders: which parts of the suite to load, and what it may import."""

from collections.abc import Iterable, Sequence

from drperf.model import Settings
from drperf.worker.suites import claim_all
from drperf.worker.suites.files import is_within
from drperf.worker.suites.found import Source
from drperf.workspace.trees import Tree, Workspace


class OrderWriter:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._departures: dict[str, dict[str, bool]] = {}
        self.kinds: dict[str, str] = {}  # by file, as workers reported them
        self._workspace = workspace
        self._settings = settings
        self._sources: dict[Tree, dict[str, list[Source]]] = {}

    @property
    def run_as_written(self) -> set[str]:
        return {name for name, decided in self._departures.items() if any(decided.values())}

    def decide(self, benchmark: str, departure: str, *, barred: bool) -> None:
        """Later workers of both sides avoid a barred departure, and blame none that is decided."""
        self._departures.setdefault(benchmark, {})[departure] = barred

    def write(
        self, tree: Tree, files: Sequence[str] | None, ignore: Iterable[str], *, record: bool
    ) -> dict[str, object]:
        """With `files`, the worker loads only those."""
        workspace = self._workspace
        if tree not in self._sources:
            self._sources[tree] = claim_all(tree.checkout, workspace.suites)
        return {
            "home": str(tree.home),
            "checkout": str(tree.checkout),
            "origin": str(workspace.origin),
            "modules": sorted(tree.modules),
            "changed_modules": workspace.changed_modules,
            "sources": self._sources[tree] if files is None else self._narrowed(tree, files),
            "commands": [command.model_dump() for command in self._settings.commands],
            "ignore": list(ignore),
            "keyword": self._settings.keyword,
            "pytest_args": self._settings.pytest_args,
            "departures": self._departures,
            "footprints": record,
        }

    def _narrowed(self, tree: Tree, files: Sequence[str]) -> dict[str, list[Source]]:
        return {
            kind: [
                Source(file, next((s.root for s in sources if is_within(file, s.root)), ""))
                for file in files
                if self.kinds.get(file) == kind
            ]
            for kind, sources in self._sources[tree].items()
        }
