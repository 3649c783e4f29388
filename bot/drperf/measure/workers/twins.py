"""Pairing timing calls whose ids differ between processes, as when a change alters a shape."""

from collections.abc import Mapping
from dataclasses import replace

from drperf.measure.plan.subjects import Listing


class Twins:
    """A call keeps the id that it was first listed with, which is head's."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}  # by key
        self._selected: set[str] = set()

    def adopt(self, listing: Listing, keys: Mapping[str, str]) -> tuple[Listing, dict[str, str]]:
        """The listing under the run's ids, and for those that differ the worker's own."""
        known, renamed = set(self._ids.values()), {}
        for own, key in keys.items():
            first = self._ids.setdefault(key, own)
            if first not in keys and own not in known:
                renamed[own] = first
            elif own in listing.benchmarks:
                self._selected.add(own)
        names = [name for name in listing.benchmarks if name not in renamed]
        names += [first for first in renamed.values() if first in self._selected]
        own_ids = {first: own for own, first in renamed.items()}
        return replace(listing, benchmarks=dict.fromkeys(names)) if renamed else listing, own_ids
