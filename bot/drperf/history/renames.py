"""Which benchmarks a change only gives another id, so that their series go on."""

import ast
import contextlib
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cache

from drperf.impact.verdict import function_of
from drperf.workspace.git import Repository

Likeness = Callable[[str, str], Hashable | None]  # of an id at a commit


def find_renames(
    repo: Repository, base: str, commit: str, gone: Collection[str], present: Collection[str]
) -> dict[str, str]:
    """By its new id, each benchmark of `gone` that is like exactly one that base lacked."""
    if not gone:
        return {}
    functions = cache(lambda at, file: dict(_functions(repo.read(at, file) or b"")))
    moves = _moves(repo, base, commit)

    def in_moved_file(at: str, benchmark: str) -> Hashable:
        file, _, name = benchmark.partition("::")
        return moves.get(file, file) if at == base else file, name

    def code(at: str, benchmark: str) -> Hashable | None:
        file, name = function_of(benchmark)
        parameters = benchmark.partition("::")[2].replace("::", ".").removeprefix(name)
        body = functions(at, file).get(name)
        return body and (body, parameters)

    def name_and_code(at: str, benchmark: str) -> Hashable | None:
        return (found := code(at, benchmark)) and (function_of(benchmark)[1].split(".")[-1], found)

    def is_new(benchmark: str) -> bool:
        file, name = function_of(benchmark)
        return file in moves.values() or name not in functions(base, file)

    old, new, renames = set(gone), set(filter(is_new, present)), {}
    for likeness in (in_moved_file, name_and_code, code):
        before, after = _by(likeness, base, old), _by(likeness, commit, new)
        for key in before.keys() & after.keys():
            if len(before[key]) == len(after[key]) == 1:
                renames[after[key][0]] = before[key][0]
        old, new = old - set(renames.values()), new - renames.keys()
    return dict(sorted(renames.items()))


def _by(likeness: Likeness, commit: str, ids: Collection[str]) -> dict[Hashable, list[str]]:
    alike = defaultdict(list)
    for benchmark in ids:
        if key := likeness(commit, benchmark):
            alike[key].append(benchmark)
    return alike


def _moves(repo: Repository, base: str, commit: str) -> dict[str, str]:
    rows = repo.entries("diff-tree", "-r", "-z", "-M", "--diff-filter=R", base, commit)
    return dict(zip(rows[1::3], rows[2::3], strict=True))


def _functions(source: bytes) -> Iterator[tuple[str, str]]:
    """Each qualified name, with its function's code less the name and the docstring."""
    unparsed = contextlib.suppress(SyntaxError, ValueError, RecursionError)
    with unparsed, warnings.catch_warnings(action="ignore"):
        waiting = [("", ast.parse(source).body)]
        while waiting:
            prefix, body = waiting.pop()
            for node in body:
                if isinstance(node, ast.ClassDef):
                    waiting.append((f"{prefix}{node.name}.", node.body))
                elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    work = node.body[1:] if ast.get_docstring(node) else node.body
                    yield prefix + node.name, repr([ast.dump(each) for each in (node.args, *work)])
