"""Which ordinary tests to measure when there are too many: those nearest to the change."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from drperf.impact.change import Change
from drperf.impact.nearness import Mentions
from drperf.impact.verdict import function_of

_FAR = 50.0  # steps, for what does not lead to the change at all
_NAMED_FOR_IT = 0.3  # of its distance, for `test_kendall.py` when `kendall.py` changes
_FOR_EACH_SIBLING = 0.1  # so that one test's hundreds of parameters do not crowd out the rest


class Nearness:
    """Going by the text alone, since running tests to find out is what there is no time for."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._stems = {_stem(path) for path in (*change.modules, *change.unfollowable)}

    def files_beyond(self, sizes: Mapping[str, int], most: float) -> list[str]:
        """The files of tests that are left once the nearest have come to `most` bytes."""
        if sum(sizes.values()) <= most:
            return []
        nearest: dict[str, float] = defaultdict(lambda: _FAR)
        for (file, _), steps in self._steps.items():
            nearest[file] = min(nearest[file], steps)
        beyond, total = [], 0
        for file in sorted(sizes, key=lambda f: (nearest[f] * self._weight(f), _lot(f))):
            beyond += [file] if total >= most else []
            total += sizes[file]
        return beyond

    def of_tests(self, tests: Iterable[str]) -> dict[str, float]:
        """Each one's distance, nearest first."""
        found, siblings = {}, Counter[tuple[str, str]]()
        for test in sorted(tests, key=_lot):
            function = function_of(test)
            steps = self._steps.get(function, _FAR) + _FOR_EACH_SIBLING * siblings[function]
            found[test] = steps * self._weight(function[0])
            siblings[function] += 1
        return dict(sorted(found.items(), key=lambda each: each[1]))

    @cached_property
    def _steps(self) -> dict[tuple[str, str], float]:
        change = self._change
        if not change:
            return {}
        names = {name for statement in change.statements for name in statement.defines}
        names |= {PurePosixPath(path).name for path in change.data}
        outlines = (change.outline("head", file) for file in change.python_files())
        found = Mentions(outlines).distances(change.functions, names)
        steps: dict[tuple[str, str], float] = defaultdict(lambda: math.inf)
        for key, far in found.items():
            steps[key.file, key.name] = min(steps[key.file, key.name], far, _FAR)
        return dict(steps)

    def _weight(self, file: str) -> float:
        return _NAMED_FOR_IT if _stem(file) in self._stems else 1


def _stem(path: str) -> str:
    return re.sub(r"^test_|_test$", "", PurePosixPath(path).stem).strip("_")


def _lot(name: str) -> tuple[int, str]:
    """Spreads a choice over the suite, and is the same in every shard."""
    return zlib.crc32(name.encode(errors="replace")), name
