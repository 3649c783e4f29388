"""What differs between the two sides, once comments, docstrings and docs are set aside."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from drperf.impact.outline import Function, Key, Outline, Statement, read_outline
from drperf.model import Side
from drperf.worker.suites.files import files, is_within
from drperf.workspace.files import list_files

SIDES: tuple[Side, ...] = ("base", "head")

# Compiled code, and what decides how the project is built, installed or collected.
_UNFOLLOWABLE = re.compile(
    r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inl|hip|metal|ptx|pyx|pxd|pxi|rs|f|f90|mm|so|dylib|pth)"
    r"|\.?(pytest|tox)\.(ini|toml)|pyproject\.toml|setup\.cfg|asv\.conf\..*",
    re.IGNORECASE,
)
_PROSE = re.compile(
    r"(docs?|\.github)/.*|.*\.(md|rst)"
    r"|(readme|license|licence|copying|notice|authors|changelog|changes|codeowners)(\.txt)?",
    re.IGNORECASE,
)
_NOT_UNDER_TEST = re.compile(
    r"(.*/)?(tests?|conftest\.py|test_[^/]*|[^/]*_test\.py|setup\.py|noxfile\.py)(/.*)?"
    r"|(docs?|examples?|tutorials?|\.[^/]*)/.*"
)


class Change:
    """The suite's own files are no part of it, since both sides run head's."""

    def __init__(
        self,
        base: Path,
        head: Path,
        paths: Iterable[str],
        of_suite: Collection[str] = (),
        packages: Collection[str] = (".",),
        suites: Collection[str] = (),
    ) -> None:
        """`packages` and `suites` are the folders and files that benchmarks import from."""
        self._code, self._suites = (*packages, *suites), suites
        self._tops = {"base": base, "head": head}
        self._paths = set(paths) - set(of_suite)
        self._read = cache(self._read_outline)
        self.edits_suite = bool(of_suite)
        self.unfollowable: list[str] = []
        self.data: list[str] = []  # files that count only if they are read
        self.one_sided: set[str] = set()  # those that are added or removed
        self.modules: list[str] = []  # Python files whose code differs
        self.functions: set[Key] = set()  # added, removed or edited
        self.removes_functions = False
        self.statements: list[Statement] = []  # of either side, that the other lacks
        self.new_names: set[tuple[str, str]] = set()  # files, with what only one side imports
        prose = []
        for path in sorted(self._paths):
            both = [top / path for top in (base, head)]
            if not all(map(os.path.lexists, both)):
                self.one_sided.add(path)
            is_plain = not any(file.is_symlink() or file.is_dir() for file in both)
            if not is_plain or _UNFOLLOWABLE.fullmatch(both[0].name):
                self.unfollowable.append(path)
            elif _PROSE.fullmatch(path) and not path.endswith(".py"):
                prose.append(path)
            elif path.endswith(".py"):
                self._compare(path)
            else:
                self.data.append(path)
        # Whether docs are read costs a run of every benchmark to find out, so it takes a reason.
        if self or of_suite or self._is_any_named(prose):
            self.data += prose

    def __bool__(self) -> bool:
        return bool(self.unfollowable or self.data or self.modules)

    def has_data_to_read(self) -> bool:
        """Whether `data` holds more than docs that nothing names."""
        return not all(map(_PROSE.fullmatch, self.data)) or self._is_any_named(self.data)

    def outline(self, side: Side, file: str) -> Outline:
        return self._read(side if file in self._paths else "head", file)

    def python_files(self) -> list[str]:
        """Head's, among those that benchmarks import from."""
        top = self._tops["head"]
        found = (files(top, lambda file: file.suffix == ".py", each) for each in self._code)
        return sorted({str(path) for paths in found for path in paths})

    def is_in_suite(self, file: str) -> bool:
        return any(is_within(file, top) for top in self._suites)

    def under_test(self) -> list[Function]:
        """Head's changed functions that coverage counts. A changed one stands for those in it."""
        keys = (key for key in sorted(self.functions) if not _NOT_UNDER_TEST.fullmatch(key.file))
        found = (self.outline("head", key.file).functions.get(key) for key in keys)
        return [each for each in found if each and each.outer not in self.functions]

    def _read_outline(self, side: Side, file: str) -> Outline:
        return read_outline(file, _source(self._tops[side], file))

    def _compare(self, file: str) -> None:
        base, head = (self.outline(side, file) for side in SIDES)
        bodies = [{(key, f.body.code) for key, f in o.functions.items()} for o in (base, head)]
        functions = {key for key, _ in bodies[0] ^ bodies[1]}
        statements = list(_differing(base.statements, head.statements))
        functions |= {each.function for each in statements if each.function}
        if functions or statements or file in self.one_sided:
            self.modules.append(file)
        self.functions |= functions
        self.removes_functions |= bool(base.functions.keys() - head.functions.keys())
        self.statements += statements
        names = [{n for each in o.statements for n in each.piece.binds} for o in (base, head)]
        self.new_names |= {(file, name) for name in names[0] ^ names[1]}

    def _is_any_named(self, prose: Collection[str]) -> bool:
        """Whether code that a benchmark may run has a string that could lead to one of them."""
        paths = [PurePosixPath(path) for path in prose]
        if any(is_within(str(path), top) for path in paths for top in self._code):
            return True
        names = {name for path in paths for name in (path.name, path.parts[0], path.suffix)}
        names = {*names, *(f"*{path.suffix}" for path in paths)} - {"", "*"}
        quoted = re.compile(rb"""["'/}](%b)["'/]""" % os.fsencode("|".join(map(re.escape, names))))
        head = self._tops["head"]
        for file in list_files(head) if names else ():
            is_code = file.endswith("conftest.py") or any(
                is_within(file, top) for top in self._code
            )
            if is_code and file.endswith(".py") and quoted.search(_source(head, file)):
                outline = self.outline("head", file)
                pieces = [f.body for f in outline.functions.values()]
                pieces += [each.piece for each in outline.statements]
                if any(names & piece.strings for piece in pieces):
                    return True
        return False


def _source(top: Path, file: str) -> bytes:
    """Nothing for what is no file of the checkout, such as a link that leads out of it."""
    path = os.path.realpath(top / file)
    is_ours = Path(path).is_relative_to(top.resolve()) and os.path.isfile(path)  # noqa: PTH113
    return Path(path).read_bytes() if is_ours else b""


def _differing(base: list[Statement], head: list[Statement]) -> Iterator[Statement]:
    """Those that one side lacks, and those that have moved where their order may count."""
    counts = [Counter(map(_code, side)) for side in (base, head)]
    common = {code for code, count in counts[0].items() if counts[1][code] == count}
    yield from (each for each in (*base, *head) if _code(each) not in common)
    binders = Counter(name for each in head if not _is_method(each) for name in each.piece.binds)

    def has_order(each: Statement) -> bool:
        rebinds = not _is_method(each) and any(binders[name] > 1 for name in each.piece.binds)
        return _code(each) in common and (rebinds or not each.is_anywhere)

    old, new = (list(filter(has_order, side)) for side in (base, head))
    moved = [place for place, each in enumerate(old) if _code(each) != _code(new[place])]
    for each in new[moved[0] : moved[-1] + 1] if moved else ():
        yield replace(each, acts=True) if each.kind == "import" else each


def _code(statement: Statement) -> object:
    return statement.function, statement.piece.code


def _is_method(statement: Statement) -> bool:
    return statement.function is not None and "." in statement.function.name
