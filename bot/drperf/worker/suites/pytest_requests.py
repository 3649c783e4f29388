"""Whether a test gets the `benchmark` fixture, also by `request.getfixturevalue` as it runs."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .pytest_kind import ALL_FIXTURES

_ASKING = "getfixturevalue"


def takes_fixture(item: Any, checkout: str) -> bool:
    names = set(getattr(item, "fixturenames", ()))
    if "request" not in names or not names.isdisjoint(ALL_FIXTURES):
        return not names.isdisjoint(ALL_FIXTURES)
    # Any word in the code that asks, or among the test's parameters, may be a fixture's name.
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    texts = {value for value in parameters if isinstance(value, str)}
    owner = getattr(item, "cls", None)

    def asked_by(function: Any) -> set[str]:
        words = _words(inspect.unwrap(getattr(function, "__func__", function)), owner, checkout)
        return texts | words if _ASKING in words else set()

    pending, seen = names | asked_by(getattr(item, "function", None)), set[str]()
    while pending.isdisjoint(ALL_FIXTURES):
        seen |= pending
        fixtures = [fixture for name in pending for fixture in _definitions(item, name)]
        pending = {n for each in fixtures for n in (*each.argnames, *asked_by(each.func))} - seen
        if not pending:
            return False
    return True


def _definitions(item: Any, name: str) -> Any:
    manager = item.session._fixturemanager
    # Before pytest 8.1, it took the node's id.
    by_id = "nodeid" in inspect.signature(manager.getfixturedefs).parameters
    return manager.getfixturedefs(name, item.nodeid if by_id else item) or ()


@cache
def _words(function: Any, owner: type | None, checkout: str) -> frozenset[str]:
    """The strings in a function and in the project's helpers that it names, and `_ASKING`."""
    words: set[str] = set()
    pending, seen = [function], set()
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            words.add(value)
        elif isinstance(value, FunctionType) and value not in seen:
            seen.add(value)
            if value.__code__.co_filename.startswith(checkout):
                codes = list(_with_nested(value.__code__))
                names = {name for code in codes for name in code.co_names}
                words |= names & {_ASKING}
                pending += [constant for code in codes for constant in code.co_consts]
                pending += [*(value.__defaults__ or ()), *_named(value, names, owner)]
    return frozenset(words)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _named(function: FunctionType, names: set[str], owner: type | None) -> Iterator[object]:
    """What `names` may stand for: globals, members of those that are modules, and methods."""
    used = [function.__globals__.get(name) for name in names]
    holders = [value for value in used if type(value) is ModuleType]
    scopes = map(vars, [*holders, *(owner.__mro__ if owner else ())])
    members = [scope.get(name) for scope in scopes for name in names]
    # By type, since `isinstance` would wake a lazy proxy.
    return (value for value in (*used, *members) if type(value) in (str, FunctionType))
