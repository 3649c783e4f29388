"""Hypothesis strategies for runs: plausible ones near each verdict's edge, and absurd ones."""

import random

from hypothesis import strategies as st

from drperf.model import (
    Allowance,
    GpuLoad,
    Measurement,
    MemorySample,
    Overhead,
    ParityRule,
    Reading,
    Readings,
    Run,
    TimeSample,
    ValueSamples,
)

MIB = 2**20
RATIOS = (1, 1, 1.01, 1.025, 1.035, 1.06, 1.1, 1.2, 1.4, 1.8, 5)
NOISES = (0, 0.003, 0.02, 0.1, 0.5)


def run_of(rows, **fields):
    return Run(base="a" * 40, head="b" * 40, benchmarks=rows, **fields)


class Chance(random.Random):
    """Hundreds of samples for one draw, which hypothesis would be slow to make one by one."""

    def change(self):
        return self.choice(RATIOS) ** self.choice([1, -1])

    def rarely(self):
        return self.random() < 0.15

    def around(self, centre, noise, count):
        return tuple(centre * self.lognormvariate(0, noise) for _ in range(count))

    def times(self):
        ratio, noise, stall = self.change(), self.choice(NOISES), 9 if self.rarely() else 1
        seconds, apart, troubled = 10 ** self.uniform(-6, 1), self.rarely(), self.rarely()
        pairs = []
        for _ in range(self.choice([1, 2, 3, 4, 6, 12])):
            blocks, (luck,) = self.choice([1, 4, 8, 20]), self.around(ratio, noise / 3, 1)
            first, *others = self.around(seconds * luck, noise, blocks)
            pair = TimeSample(
                base=self.around(seconds, noise, blocks),
                head=(first * stall, *others),
                alternated=not apart,
                suspicion=self.choice([None, "throttling"]) if troubled else None,
            )
            pairs.append(pair)
        return pairs

    def peaks(self):
        size, ratio = self.choice([20, 300, 8000]) * MIB, self.change()
        noise, mixed = self.choice(NOISES[:4]), self.rarely()
        return [
            MemorySample(
                base=int(*self.around(size, noise, 1)),
                head=int(*self.around(size * ratio, noise, 1)),
                alone=mixed and self.random() < 0.5,
                quick=number > 2 and self.rarely(),
                drift=self.randint(-9 * MIB, 9 * MIB) if self.rarely() else 0,
                polled=self.rarely(),
            )
            for number in range(self.choice([1, 3, 3, 4, 8]))
        ]

    def sides(self):
        """Values for base and head, which may be zero, negative, or on the threshold itself."""
        if self.rarely():
            return self.sample(self.choice([(0, 7), (-3, 4), (100, 103), (-100, -103), (0, 0)]), 2)
        size = self.choice([1, 1, 1, -1]) * 10 ** self.uniform(-3, 6)
        return size, size * self.change()

    def values(self):
        noise, count = self.choice(NOISES), self.choice([1, 3, 5, 10])
        base, head = (self.around(centre, noise, count) for centre in self.sides())
        return ValueSamples(unit="cycles", higher_is_better=self.rarely(), base=base, head=head)

    def reading(self, centre, noise):
        if samples := sorted(self.around(centre, noise, self.choice([0, 0, 1, 3, 9, 31]))):
            return Reading(value=samples[len(samples) // 2], samples=samples)
        spread = self.choice([None, abs(centre) * noise])
        return Reading(value=centre, spread=spread, count=self.choice([None, 30]))

    def readings(self):
        noise = self.choice(NOISES)
        base, head = (self.reading(centre, noise) for centre in self.sides())
        flags = {"higher_is_better": self.rarely(), "timed": self.random() < 0.5}
        return Readings(unit="s", base=base, head=base if self.rarely() else head, **flags)

    def row(self, name):
        return Measurement(
            id=name,
            status=self.choice(["new_failure", "flaky", "unmeasured", *["compared"] * 30]),
            time=self.times(),
            memory=self.peaks(),
            gpu_memory=self.peaks(),
            gpu_load=GpuLoad(base=None, head=self.choice([1, 9]), capacity=10),
            values={"value": self.values()},
            readings={"imported": self.readings()},
        )


chances = st.integers(0, 2**32).map(Chance)
runs = st.builds(
    lambda chance, count: run_of([chance.row(f"suite.py::test_{n}") for n in range(count)]),
    chances,
    st.integers(1, 12),
)


def _few(items, most=4):
    """Also the same item many times over."""
    return st.lists(items, max_size=most) | st.builds(lambda item: [item] * 5, items)


def _between(low, high, *edges):
    return st.sampled_from([low, high, 1.0, *edges]) | st.floats(low, high)


_LARGEST = 1.7976931348623157e308
_seconds = _between(1e-12, 1e9)
_bytes = st.sampled_from([0, 1, MIB, 2**80])
_amounts = _between(-1e100, 1e100, 0.0, -0.0, 5e-324)
_units = st.sampled_from(["s", "B", "×", ""])
_times = _few(
    st.builds(
        lambda blocks, sides, **fields: TimeSample(
            **{side: [block[i] for block in blocks] for i, side in enumerate(sides)}, **fields
        ),
        _few(st.tuples(_seconds, _seconds)),
        st.sampled_from([("base", "head"), ("base", "head"), ("base",), ("head",)]),
        calls_per_block=st.sampled_from([1, 10**15]),
        alternated=st.booleans(),
        suspicion=st.sampled_from([None, None, "contention"]),
    )
)
_peaks = _few(
    st.builds(
        MemorySample,
        base=_bytes | st.none(),
        head=_bytes | st.none(),
        alone=st.booleans(),
        quick=st.booleans(),
        drift=st.sampled_from([0, 2**80, -(2**80)]),
    )
)
_numbers = _few(_between(-_LARGEST, _LARGEST, 0.0, 5e-324))
_reading = st.none() | st.builds(
    Reading,
    value=_amounts,
    samples=_few(_amounts),
    spread=st.none() | _amounts.map(abs),
    count=st.sampled_from([None, 1, 2, 10**12]),
)
_allowance = st.builds(
    Allowance, ratio=_between(1e-12, _LARGEST), amount=st.none() | _between(5e-324, _LARGEST)
)
_overhead = st.builds(Overhead, time=_times, memory=_peaks)
_values = st.builds(ValueSamples, unit=_units, base=_numbers, head=_numbers)
_readings = st.builds(Readings, unit=_units, timed=st.booleans(), base=_reading, head=_reading)

ODD_SAMPLES = {
    "time": {"time": _times},
    "memory": {"memory": _peaks},
    "values": {"values": st.fixed_dictionaries({"value": _values})},
    "readings": {"readings": st.fixed_dictionaries({"value": _readings})},
    "parity": {
        "parity": st.builds(
            ParityRule,
            benchmark=st.just("a"),
            baseline=st.just("b"),
            limits=st.fixed_dictionaries({"time": _allowance, "memory": _allowance}),
        ),
        "overheads": st.fixed_dictionaries({"head": _overhead}, optional={"base": _overhead}),
    },
}
odd_thresholds = _between(5e-324, 1e100, 0.03, 0.03)
