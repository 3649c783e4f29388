"""The order of attempts, their workers and their budget, with outcomes in place of processes."""

import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
from outcomes import PASS, POLICY, failed, passes

from drperf.impact.verdict import Reach
from drperf.judge import judge
from drperf.measure import endings, flags, scheduler
from drperf.measure.ledger import Ledger
from drperf.measure.plan import next_step
from drperf.measure.plan.attempts import Check, Pair
from drperf.measure.plan.history import Collected, History
from drperf.measure.plan.outcomes import BadStart, NoRoom, Profiled, Skipped, Surveyed
from drperf.measure.queue import Queue
from drperf.measure.stops import OutOfTime
from drperf.model import Explanation, Run

BUDGET = 1000


class Bench:
    """An executor with a clock of its own. Each benchmark is in a file of its name."""

    def __init__(self, monkeypatch, policy=POLICY, budget=BUDGET, **answers):
        self.now, self.passes, self.events = 0, [[]], []
        self._answers = {f"{name}::it": answer for name, answer in answers.items()}
        for module in (scheduler, flags):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.ledger = Ledger(policy)
        self.overhead, self.pool = 0.5, SimpleNamespace(stop=lambda: None)
        for name in self._answers:
            self.ledger.enter(History(Collected(name)))
        self.outlooks = []
        progress = SimpleNamespace(
            stage=lambda *_: None,
            step=str,
            event=self.events.append,
            outlook=lambda *outlook: self.outlooks.append(outlook),
        )
        self.flags = flags.Flags(self, self.ledger, progress, 0, budget)
        self.scheduler = scheduler.Scheduler(
            self, self.ledger, self.flags, progress, budget, lambda: None
        )

    def measure(self):
        self.scheduler.measure(list(self._answers))
        return self

    def run(self, attempt, slot):
        self.passes[-1].append(attempt)
        self.now += 1
        if (outcome := self._answers[attempt.name](attempt)) == "hangs":
            self.now = slot.deadline + 0.1
            raise OutOfTime
        return outcome

    def end_pass(self):
        self.passes.append([])

    def order(self, number):
        return "".join(attempt.name[0] for attempt in self.passes[number])

    def report(self):
        run = Run(base="a" * 40, head="b" * 40, benchmarks=tuple(self.ledger.rows()))
        return judge(run, POLICY.thresholds)


def fails_on_head(attempt):
    return PASS(attempt) if isinstance(attempt, Check) and attempt.part.code == "base" else OOM


OOM = failed("head", "oom", "no room")


def test_passes_go_forwards_and_backwards_and_a_failure_is_settled_at_once(monkeypatch):
    bench = Bench(monkeypatch, a=PASS, b=fails_on_head, c=PASS).measure()
    assert [bench.order(number) for number in range(3)] == [f"a{'b' * 10}c", "ca", "ac"]
    assert bench.events == [
        "b::it failed on head: no room",
        "Confirmed: b::it newly fails: no room",
    ]


def test_those_that_share_workers_get_one_kind_of_start(monkeypatch):
    bench = Bench(monkeypatch, a=PASS, b=PASS).measure()
    assert {pair.files for pair in bench.passes[1]} == {("a", "b")}
    bench = Bench(monkeypatch, a=PASS, b=passes(memory=(2**27, 2**28))).measure()
    assert {pair.files for pair in bench.passes[1]} == {None}


def test_one_at_a_time_is_announced_and_comes_after_those_that_share(monkeypatch):
    def crowded(pair):
        return PASS(pair) if pair.own_processes else NoRoom("it is large")

    bench = Bench(monkeypatch, a=crowded, b=PASS).measure()
    assert bench.events == ["The sides will run a::it one at a time, because it is large."]
    assert bench.order(1) == bench.order(2) == "ba"


def test_after_two_bad_quick_starts_nobody_gets_another(monkeypatch):
    def unforkable(pair):
        return BadStart() if pair.quick else PASS(pair)

    bench = Bench(monkeypatch, a=PASS, b=unforkable, c=unforkable).measure()
    assert [pair.quick for pair in bench.passes[1]] == [True, True, False]
    assert bench.report().conclusion == "pass"


def test_a_spent_budget_gives_the_others_a_first_pair_and_is_not_a_pass(monkeypatch):
    def unchecked(attempt):
        return OOM if isinstance(attempt, Pair) else "hangs"

    bench = Bench(monkeypatch, a=PASS, b=lambda _: "hangs", c=unchecked, d=PASS)
    with pytest.raises(OutOfTime):
        bench.measure()
    ledger = bench.ledger
    rows, problem = endings.after_spent_budget(ledger.rows(), ledger.unfinished(), BUDGET)
    assert [(row.status, row.note) for row in rows] == [
        ("compared", None),
        ("unmeasured", "The budget ended before it ran."),
        ("unmeasured", "The budget ended before its failure was checked."),
        ("compared", None),
    ]
    assert problem.endswith("ran out with 2 benchmarks open.")
    assert bench.report().conclusion == "incomplete"


def test_after_a_runners_fault_only_finished_comparisons_stand(monkeypatch):
    ledger = Bench(monkeypatch, a=PASS, b=fails_on_head, c=PASS).measure().ledger
    rows = endings.after_runner_fault(ledger.rows(), unfinished={"c::it"})
    assert [row.status for row in rows] == ["compared", "unmeasured", "unmeasured"]
    assert [bool(row.samples or row.failure) for row in rows] == [True, False, False]


@pytest.mark.parametrize(("used_gpu", "names"), [(False, ["b::it"]), (True, [])])
def test_skips_for_want_of_a_gpu_count_only_where_nothing_used_one(monkeypatch, used_gpu, names):
    skips = {
        name: lambda _, needs=name == "b": Skipped("head", "why", needs_gpu=needs) for name in "bc"
    }
    ledger = Bench(monkeypatch, a=passes(used_gpu=used_gpu), **skips).measure().ledger
    assert [row.id for row in endings.skipped_for_a_gpu(ledger)] == names


def test_the_worst_of_each_kind_is_profiled_even_when_time_is_short(monkeypatch):
    answers = {"a": passes((1, 2)), "b": fails_on_head, "c": passes((1, 3)), "d": PASS}
    bench = Bench(monkeypatch, **{k: profiled(v) for k, v in answers.items()}).measure()
    before = bench.report()
    bench.now = 1
    bench.flags.explain_the_rest()
    assert [(each.name[0], each.metric) for each in bench.passes[-1]] == [
        ("c", "time"),
        ("b", "memory"),
    ]
    a, b, c, d = (row.explanation for row in bench.ledger.rows())
    assert ("no time left" in a.note, b.ran_changed_code, c.ran_changed_code, d) == (1, 1, 1, None)
    assert [row.metrics for row in bench.report().benchmarks] == [
        row.metrics for row in before.benchmarks
    ]


def test_an_interrupt_while_a_benchmark_is_entered_leaves_the_others_rows(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    ledger = Bench(monkeypatch, a=PASS).ledger
    monkeypatch.setattr("drperf.measure.ledger.next_step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ledger.enter(History(Collected("b::it")))
    assert [row.id for row in ledger.rows()] == ["a::it"]


def profiled(answer):
    found = Profiled(Explanation(ran_changed_code=True))
    return lambda each: answer(each) if isinstance(each, Pair | Check) else found


def test_a_tight_budget_finishes_verdicts_one_after_another(monkeypatch):
    bench = Bench(monkeypatch, budget=30, **{f"{i:02}": PASS for i in range(40)})
    with pytest.raises(OutOfTime):
        bench.measure()
    pairs = [len(row.time) for row in bench.ledger.rows()]
    assert pairs[:9] == [3] * 9
    assert sum(0 < count < 3 for count in pairs) <= 2


def test_a_flag_is_said_and_profiled_before_a_noisy_benchmark_spends_the_budget(monkeypatch):
    ratios = itertools.cycle([0.7, 1.5])
    noisy = lambda pair: passes((0.001, 0.001 * next(ratios)))(pair)  # noqa: E731
    bench = Bench(monkeypatch, budget=25, noisy=noisy, work=profiled(passes((0.01, 0.02))))
    with pytest.raises(OutOfTime):
        bench.measure()
    assert bench.events[0] == "Confirmed: work::it is worse: time 2.00×"
    assert bench.ledger.row("work::it").explanation.ran_changed_code


def test_a_flag_that_the_budget_leaves_no_time_for_says_so(monkeypatch):
    bench = Bench(monkeypatch, work=passes((0.01, 0.02))).measure()
    bench.now = BUDGET + 1
    bench.flags.explain_the_rest()
    assert "no time left to profile it" in bench.ledger.row("work::it").explanation.note


@pytest.mark.parametrize(("budget", "order"), [(100, "cab"), (BUDGET, "abc")])
def test_the_nearest_go_first_unless_a_few_far_ones_can_spare_a_start(monkeypatch, budget, order):
    bench = Bench(monkeypatch, budget=budget, a=PASS, b=PASS, c=PASS)
    bench.scheduler.queue = Queue({"a::it": math.inf, "b::it": math.inf, "c::it": 1})
    assert bench.measure().order(0) == order


@pytest.mark.parametrize(("overhead", "in_first_pass"), [(0.5, 2), (20, 10)])
def test_soiled_workers_are_replaced_only_where_that_is_cheaper(
    monkeypatch, overhead, in_first_pass
):
    def answer(pair):
        is_soiled = len(bench.passes) == 1 and pair.name != "0::it"
        return Surveyed(None) if is_soiled else passes(reach=Reach(pair.name == "0::it"))(pair)

    policy = replace(POLICY, untouched="check", surveys=True)
    bench = Bench(monkeypatch, policy, **dict.fromkeys("0123456789", answer))
    bench.overhead = overhead
    assert len(bench.measure().passes[0]) == in_first_pass
    assert [row.touched for row in bench.ledger.rows()] == [True] + [False] * 9


def test_a_scripts_timers_stay_in_order_when_a_pass_goes_backwards():
    histories = [History(Collected(name)) for name in ("a::1", "a::2", "b::1", "b::2")]
    pairs = [next_step(each, POLICY) for each in histories]
    open_ = [
        (pair, each.then(pair, PASS(pair))) for pair, each in zip(pairs, histories, strict=True)
    ]
    _, begun = Queue(in_order={"a"}).next_pass(open_, 2, BUDGET)
    assert [pair.name for pair in begun] == ["b::2", "b::1", "a::1", "a::2"]


def test_the_outlook_counts_down_and_is_near_the_truth(monkeypatch):
    bench = Bench(monkeypatch, **dict.fromkeys("abcdefghij", PASS)).measure()
    assert bench.outlooks[0] == (10, bench.now - 1)
    assert bench.outlooks[-1][0] <= 2
