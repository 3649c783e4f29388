"""A worker's orders: which parts of the suite to load, and what it may import."""

from collections.abc import Iterable, Sequence

from drperf.model import Settings, script_titles
from drperf.worker.suites import claim_all
from drperf.worker.suites.files import is_within
from drperf.worker.suites.found import Source
from drperf.workspace.trees import Tree, Workspace


class OrderWriter:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._departures: dict[str, dict[str, bool]] = {}
        self.kinds: dict[str, str] = {}  # by file, as workers reported them
        self.unsampled: Sequence[str] = ()  # files of tests that no worker is to collect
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
        self,
        tree: Tree,
        files: Sequence[str] | None,
        ignore: Iterable[str],
        *,
        record: bool,
        traces: bool,
    ) -> dict[str, object]:
        """With `files`, the worker loads only those."""
        workspace = self._workspace
        if tree not in self._sources:
            self._sources[tree] = self._claim(tree)
        return {
            "home": str(tree.home),
            "checkout": str(tree.checkout),
            "origin": str(workspace.origin),
            "modules": sorted(tree.modules),
            "changed_modules": workspace.changed_modules,
            "sources": self._sources[tree] if files is None else self._narrowed(tree, files),
            "commands": [command.model_dump(mode="json") for command in self._settings.commands],
            "scripts": {
                title: {"words": each.words, "processes": each.processes, "step": each.step}
                for title, each in script_titles(workspace.contents.scripts).items()
            },
            "tests": workspace.contents.tests,
            "unsampled": self.unsampled,
            "named": workspace.contents.named,
            "ignore": list(ignore),
            "keyword": self._settings.keyword,
            "pytest_args": self._settings.pytest_args,
            "departures": self._departures,
            "footprints": record,
            "traces": traces,
        }

    def _claim(self, tree: Tree) -> dict[str, list[Source]]:
        contents = self._workspace.contents
        sources = claim_all(tree.checkout, contents.suites)
        named = {script.file for script in contents.scripts}
        sources["scripts"] = [each for each in sources["scripts"] if each.path not in named]
        sources["scripts"] += map(Source, script_titles(contents.scripts))
        sources["pytest_kind"] += map(Source, contents.tests)
        return sources

    def _narrowed(self, tree: Tree, files: Sequence[str]) -> dict[str, list[Source]]:
        return {
            kind: [
                Source(file, next((s.root for s in sources if is_within(file, s.root)), ""))
                for file in files
                if self.kinds.get(file) == kind
            ]
            for kind, sources in self._sources[tree].items()
        }
