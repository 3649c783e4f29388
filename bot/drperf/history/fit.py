"""Levels from ratios. Each comparison gives the difference between two commits' log levels.

Along a chain of comparisons the errors add up, and a comparison with an anchor far back takes them
out again. Weighted least squares over all of them does both, in whatever order they were made.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

Floats = NDArray[np.float64]
Places = NDArray[np.int64]

_LEAST_ERROR = 1e-4  # of a change that the footprints rule out
_CONTRADICTED, _WORTH_MENDING = 4, 0.01  # standard errors, and a log ratio


class Fit:
    """Of the commits at `places`, which are sorted. Comparisons go from `starts` to `ends`."""

    def __init__(
        self, places: Places, starts: Places, ends: Places, changes: Floats, errors: Floats
    ) -> None:
        self._places, count = places, len(places)
        first, last = np.searchsorted(places, starts), np.searchsorted(places, ends)
        graph = csc_array((np.ones(len(first)), (first, last)), shape=(count, count))
        self._parts: Places = connected_components(graph, directed=False)[1]
        # A part that nothing joins to the others starts at the level before it.
        loose = np.sort(np.unique(self._parts, return_index=True)[1])[1:]
        self._first, self._last = np.append(first, loose - 1), np.append(last, loose)
        self._changes = np.append(changes, np.zeros(len(loose)))
        errors = np.maximum(np.append(errors, np.zeros(len(loose))), _LEAST_ERROR)
        self._solve(errors**2)
        if (room := self._room_for_contradictions(errors)).any():
            self._solve(errors**2 + room)

    def levels(self, places: Places) -> Floats:
        """Their logarithms, from an origin that means nothing."""
        return self._levels[np.searchsorted(self._places, places)]

    def parts(self, places: Places) -> Places:
        """Two commits have the same number if a chain of comparisons joins them."""
        return self._parts[np.searchsorted(self._places, places)]

    def between(self, start: int, end: int) -> tuple[float, float]:
        """The log ratio of two commits' levels, and its standard error."""
        contrast = np.zeros(len(self._places))
        contrast[np.searchsorted(self._places, [start, end])] = -1, 1
        variance = contrast[1:] @ self._factors.solve(contrast[1:])
        return float(contrast @ self._levels), float(np.sqrt(max(variance, 0)))

    def _solve(self, variances: Floats) -> None:
        count, first, last = len(self._places), self._first, self._last
        self._levels: Floats = np.zeros(count)
        if count == 1:
            return
        weights = 1 / variances
        cells = (
            np.concatenate([first, last, first, last]),
            np.concatenate([first, last, last, first]),
        )
        values = np.concatenate([weights, weights, -weights, -weights])
        self._factors: Any = splu(csc_array((values, cells), shape=(count, count))[1:, 1:])
        pull = weights * self._changes
        sums = np.bincount(last, pull, count) - np.bincount(first, pull, count)
        self._levels[1:] = self._factors.solve(sums[1:])

    def _room_for_contradictions(self, errors: Floats) -> Floats:
        """More variance for the links of a chain that a direct comparison contradicts.

        A footprint may have missed a change, or an edit made the benchmark show one. The direct
        comparison assumes neither, so the chain gives way.
        """
        first, last = self._first, self._last
        misses = np.abs(self._levels[last] - self._levels[first] - self._changes)
        is_off = (last - first > 1) & (misses > np.maximum(_CONTRADICTED * errors, _WORTH_MENDING))
        room = np.zeros(len(errors))
        for link in np.flatnonzero(is_off):
            within = (last - first == 1) & (first >= first[link]) & (last <= last[link])
            room[within] = np.maximum(room[within], misses[link] ** 2)
        return room
