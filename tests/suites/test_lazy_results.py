"""Work that a call leaves in its result is done inside the timed call."""

import asyncio
import functools
import itertools
import sys
import timeit
from types import SimpleNamespace

import pytest

from drperf.worker import lazy
from drperf.worker.calls import Calls
from drperf.worker.clock import Stopwatch
from drperf.worker.exceptions import Skip
from drperf.worker.scripts.timed import _Statement

done = []


@pytest.fixture(autouse=True)
def nothing_done():
    done.clear()


async def handle():
    await asyncio.sleep(0)
    done.append(1)
    return "value"


def rows():
    yield from range(250)
    done.append(1)


async def async_rows():
    yield await handle()


async def forwards():
    return handle()


class Handler:
    async def __call__(self):
        return await handle()


class Request:
    def __await__(self):
        return handle().__await__()


def run(calls, *counts):
    for count in counts:
        calls.run(Stopwatch(), count, keep=True)
    return calls.results.pop()


@pytest.mark.parametrize(
    "function",
    [
        *(handle, lambda: handle(), functools.partial(handle), Handler(), forwards, Request),
        *(rows, async_rows, lambda: [handle()], lambda: map(done.append, [1])),
        lambda: itertools.chain(rows()),
    ],
)
@pytest.mark.parametrize("rounds", [{}, {"setup": lambda: None}, {"teardown": lambda: None}])
def test_each_call_is_finished_once(function, rounds):
    run(Calls(function, **rounds), 12, 1, 25)
    assert len(done) == 38


def test_the_test_gets_a_coroutines_value_and_a_generators_items():
    assert run(Calls(lambda: handle()), 2) == "value"
    assert asyncio.run(run(Calls(handle, returns_coroutine=True), 2)) == "value"
    assert list(run(Calls(rows), 2)) == list(range(250))


def test_an_ordinary_call_has_no_wrapper_after_the_first():
    calls = Calls(lambda: done.append(sys._getframe(1).f_code.co_filename))
    run(calls, 1, 3)
    assert done[1:] == ["<drperf loop>"] * 3


def test_a_function_that_turns_lazy_later_is_noticed():
    turns = itertools.count()
    run(Calls(lambda: handle() if next(turns) else None), 1, 1, 5)
    assert len(done) == 6


def test_a_task_is_run_and_a_future_that_nobody_resolves_is_left_alone():
    loop = asyncio.new_event_loop()
    assert run(Calls(lambda: loop.create_task(handle())), 3).result() == "value"
    assert not run(Calls(loop.create_future), 3).done()
    loop.close()


def test_futures_are_run_from_inside_an_async_test():
    async def test():
        calls = Calls(lambda: asyncio.gather(handle()))
        first = run(calls, 1)  # it belongs to the test's loop
        run(calls, 4)
        assert len(done) == 4
        await first

    asyncio.run(test())


def test_a_sleep_ends_although_time_is_frozen(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 1.0)
    assert run(Calls(lambda: asyncio.sleep(0.001, "woke")), 1) == "woke"


def test_a_coroutine_that_the_benchmark_drops_is_refused():
    def time_handle():
        handle()

    with pytest.raises(lazy.NeverAwaited, match=r"handle\(\)"):
        run(Calls(time_handle), 1)


def test_an_endless_generator_is_skipped(monkeypatch):
    monkeypatch.setattr(lazy, "_ENDLESS", 0.01)
    with pytest.raises(Skip, match="had not ended"):
        run(Calls(itertools.count), 1)


@pytest.mark.parametrize(
    "statement", ["handle()", "x = 1\ny = rows()", "[*_] = rows()", "for _ in rows(): pass"]
)
def test_a_timers_statement_is_finished(statement):
    task = SimpleNamespace(stmt=statement, setup="")
    timer = SimpleNamespace(_task_spec=task, _timer=timeit.Timer(globals=globals()))
    run(_Statement(timer), 1, 4)
    assert len(done) == 5
