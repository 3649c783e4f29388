"""Whether a change touches a benchmark, going by the footprints of both sides.

It rests on one argument: until a process runs affected code or reads a changed file, it does just
what the other side's does. So a verdict of untouched holds only for a process in which no touched
benchmark has run, which might have left a result in a cache.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from drperf.impact.change import SIDES, Change
from drperf.impact.effects import Effects
from drperf.impact.footprint import MODULE, Footprint, Places
from drperf.impact.nearness import Mentions
from drperf.impact.outline import Key, Outline
from drperf.impact.spread import Spread
from drperf.model import ChangedFunction, Coverage, Side

# Steps by name from what ran to the change. Beyond these, common names link nearly everything.
NEAR = 3
_SOME_MEMORY = 3 * 2**20  # short of the least change in a peak that is flagged
_MOST_VIEWS = 8


@dataclass(frozen=True)
class Reach:
    """How far the change gets with one benchmark."""

    touched: bool
    because: str | None = None
    near: bool = False  # its code names the change, so a rarer call may yet run it


@dataclass(frozen=True)
class Seen:
    """What one process has done."""

    imports: Footprint
    loaded: frozenset[str]  # the files that it has imported, then or since
    benchmark: Footprint


def function_of(benchmark: str) -> tuple[str, str]:
    """The file and the qualified name that an id holds."""
    file, _, name = benchmark.partition("::")
    return file, re.sub(r"[\[(#].*", "", name, flags=re.DOTALL).replace("::", ".")


class Impact:
    def __init__(self, change: Change, everything: str | None = None) -> None:
        """`everything` is a reason, known beforehand, why all benchmarks are touched."""
        self.change = change
        self._everything = everything or next(
            (f"The change to {path} cannot be followed." for path in change.unfollowable), None
        )
        self._under_test = change.under_test()
        self._views: dict[object, _View] = {}
        self._ran: set[Key] = set()
        self._ran_unseen: set[Key] = set()  # in benchmarks that also ran code with no frames
        self._head_files: set[str] = set()

    @property
    def known(self) -> Reach | None:
        """What holds for every benchmark, if that takes no footprint."""
        if self._everything:
            return Reach(True, self._everything)
        # An edit to the suite can break a benchmark, so each must then be run.
        return None if self.change or self.change.edits_suite else Reach(False)

    @property
    def needs_footprints(self) -> bool:
        return self.known is None or bool(self._under_test)

    def of(self, seen: Mapping[Side, Seen], *, compare: bool = True) -> Reach:
        """With `compare`, both sides have made the same calls."""
        views = {side: self._view(side, each) for side, each in seen.items()}
        ran = {side: self._ran_in(side, each.benchmark) for side, each in seen.items()}
        if head := seen.get("head"):
            self._ran |= (
                ran["head"] | views["head"].ran_on_import | views["head"].compiled_on_import
            )
            self._head_files |= head.loaded
            if head.benchmark.unseen or head.imports.unseen:
                self._ran_unseen |= ran["head"]
        steps = min(views[side].steps_from(ran[side]) for side in seen)
        near = steps <= NEAR
        reasons = (self._reason(seen[side], views[side], ran[side], steps) for side in seen)
        because = next(filter(None, reasons), None) or self._everything
        if not because and len(seen) == len(SIDES):
            because = self._unlike_imports(seen)
            if not because and compare and (odd := ran["base"] ^ ran["head"]):
                because = f"Only one side runs {min(odd).name}, in {min(odd).file}."
        if because:  # then more calls can only add to the coverage
            near = self._names_uncovered(ran.get("head", set()))
        return Reach(bool(because), because, near)

    def distances(self, imports: Footprint, benchmarks: Iterable[str]) -> dict[str, float]:
        """A guess at the steps from each benchmark to the change, from head's text alone."""
        view = self._view("head", Seen(imports, frozenset(imports.functions), Footprint()))
        steps = {(key.file, key.name): far for key, far in view.distances.items()}
        known = {(key.file, key.name) for each in view.outlines.values() for key in each.functions}
        found = {}
        for benchmark in benchmarks:
            file, function = function_of(benchmark)
            # A timer or a command is no function, and so may be anywhere.
            found[benchmark] = steps.get(
                (file, function), math.inf if (file, function) in known else 1
            )
        return found

    def coverage(self) -> Coverage:
        """Of the benchmarks so far. What unseen code names is taken to have run."""
        changed = self._under_test
        missed = [each for each in changed if each.key not in self._ran]
        if self._ran_unseen and missed:
            files = sorted(self._head_files | {each.key.file for each in missed})
            mentions = Mentions(self.change.outline("head", file) for file in files)
            missed = [f for f in missed if self._ran_unseen.isdisjoint(mentions.distances([f.key]))]
        uncovered = tuple(
            ChangedFunction(file=each.key.file, function=each.key.name, line=each.line)
            for each in sorted(missed, key=lambda each: (each.key.file, each.line))
        )
        return Coverage(
            changed=len(changed), covered=len(changed) - len(missed), uncovered=uncovered
        )

    def _reason(self, seen: Seen, view: "_View", ran: set[Key], steps: float) -> str | None:
        affected, imports, own = view.spread.affected, seen.imports, seen.benchmark
        if hits := ran & affected.keys():
            key = min(hits, key=lambda each: (affected[each] is not None, each))
            if key.name == MODULE:
                return f"It imports {key.file}, whose top level uses {affected[key]}."
            if cause := affected[key]:
                return f"It runs {key.name}, which uses {cause}."
            return f"It runs {key.name}, which changed in {key.file}."
        if read := own.files - seen.loaded:
            return f"It reads {min(read)}, which differs between the sides."
        if read := imports.files - seen.loaded:
            return f"Importing the suite reads {min(read)}, which differs between the sides."
        if file := view.spread.everything:
            return f"The change alters what importing {file} does."
        unseen = own.unseen | imports.unseen
        if "unknown" in unseen:
            return "It runs a profiler of its own, so what else it runs is not known."
        if "children" in unseen and self.change.modules:
            return "It has child processes, which may run any changed code."
        if "compiled" in own.unseen and affected:
            return "It uses torch.compile, which may run any changed function."
        if "by_name" in unseen and steps < math.inf:
            return "It runs code that cannot be followed, and that code names what changed."
        return None

    def _names_uncovered(self, ran: set[Key]) -> bool:
        names = {each.name for each in self._under_test if each.key not in self._ran}
        functions = (self.change.outline("head", key.file).functions.get(key) for key in ran)
        bodies = (each.body for each in functions if each)
        return any(names & body.globals or names & body.attributes for body in bodies)

    def _unlike_imports(self, seen: Mapping[Side, Seen]) -> str | None:
        base, head = (seen[side].imports for side in SIDES)
        if odd := base.libraries ^ head.libraries:
            return f"Only one side imports {min(odd)}."
        if abs(base.resident - head.resident) > _SOME_MEMORY:
            return "The sides' imports hold different amounts of memory."
        for file in sorted(base.functions.keys() ^ head.functions.keys()):
            side: Side = "head" if file in head.functions else "base"
            if self._view(side, seen[side]).has_effects(file):
                return f"Only one side imports {file}, which has effects."
        # As when a new subclass registers itself.
        counts = {side: self._calls_on_import(side, seen[side].imports) for side in SIDES}
        for side, other in (SIDES, SIDES[::-1]):
            for key in sorted(counts[side] - counts[other]):
                if self._view(side, seen[side]).acts(key):
                    return f"One side's imports call {key.name} more often, which has effects."
        return None

    def _calls_on_import(self, side: Side, imports: Footprint) -> Counter[Key]:
        calls: Counter[Key] = Counter()
        for file, line, name, count in imports.calls:
            if key := self.change.outline(side, file).places.get((line, name)):
                calls[key] += count
        return calls

    def _ran_in(self, side: Side, footprint: Footprint) -> set[Key]:
        modules = {Key(file, MODULE, 0) for file in footprint.modules}
        return (
            self._keys(side, footprint.functions) | self._keys(side, footprint.compiled) | modules
        )

    def _keys(self, side: Side, places: Places) -> set[Key]:
        found = set()
        for file, some in places.items():
            known = self.change.outline(side, file).places
            found |= {known[each] for each in some if each in known}
        return found

    def _view(self, side: Side, seen: Seen) -> "_View":
        scripts, imports = frozenset(seen.benchmark.modules), seen.imports
        key = (
            side,
            seen.loaded,
            scripts,
            *(frozenset(p.items()) for p in (imports.functions, imports.compiled)),
        )
        if key not in self._views:
            if len(self._views) > _MOST_VIEWS:
                self._views.clear()
            self._views[key] = _View(
                self.change,
                {file: self.change.outline(side, file) for file in sorted(seen.loaded)},
                self._keys(side, imports.functions),
                self._keys(side, imports.compiled),
                scripts,
            )
        return self._views[key]


@dataclass
class _View:
    """The change as it is for a process with some modules loaded."""

    change: Change
    outlines: Mapping[str, Outline]
    ran_on_import: set[Key]
    compiled_on_import: set[Key]
    scripts: frozenset[str]  # files whose top level ran in the benchmark

    @cached_property
    def spread(self) -> Spread:
        imports = self.ran_on_import, self.compiled_on_import
        return Spread(self.change, self.outlines, *imports, self.scripts)

    @cached_property
    def distances(self) -> Mapping[Key, int]:
        """A changed file that is not loaded or read may still be, by its name."""
        waiting = [path for path in self.change.modules if path not in self.outlines]
        paths = [PurePosixPath(path) for path in (*self.change.data, *waiting)]
        names = {path.name for path in paths} | {path.stem for path in paths}
        keys = {key for key in self.spread.affected if key.name != MODULE} | self.change.functions
        return Mentions(self.outlines.values()).distances(keys, names)

    def steps_from(self, ran: set[Key]) -> float:
        return min((self.distances.get(key, math.inf) for key in ran), default=math.inf)

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self.outlines, self.ran_on_import)

    def has_effects(self, file: str) -> bool:
        statements = [each for each in self.outlines[file].statements if not each.in_main]
        return any(map(self._effects.of_statement, statements))

    def acts(self, key: Key) -> bool:
        return self._effects.of_function(self.outlines[key.file].functions[key])
