"""Which of the functions that added time or memory are worth naming, and in what order."""

from collections.abc import Callable, Iterable, Mapping

from drperf.explain.sources import Key, Sources
from drperf.model import Place

_MOST_PLACES = 4
_WORTH_NAMING = 0.15
# Code that the change left alone is named only where it clearly takes the cost.
_WORTH_NAMING_UNCHANGED = 0.5
_ORDER = ("function", "file", "nothing")


def rank(
    sources: Sources,
    metric: str,
    shares: Mapping[Key, float],
    whole: float,
    line_of: Callable[[Key], int],
) -> tuple[Place, ...]:
    """The places to name, edited functions first. `shares` are of `whole`, all that was added."""
    places = [
        Place(
            metric=metric,
            file=key.file,
            line=max(1, line_of(key)),
            function=key.name,
            added=share * whole,
            share=share,
            changed=sources.changed(key),
        )
        for key, share in shares.items()
        if share >= _WORTH_NAMING and sources.exists(key)
    ]
    return in_order(
        p for p in places if p.changed == "function" or p.share >= _WORTH_NAMING_UNCHANGED
    )


def in_order(places: Iterable[Place]) -> tuple[Place, ...]:
    """The likeliest few. What `torch.compile` newly does is as sure as an edit is."""
    ranked = sorted(places, key=lambda p: (0 if p.kind else _ORDER.index(p.changed), -p.share))
    return tuple(ranked[:_MOST_PLACES])
