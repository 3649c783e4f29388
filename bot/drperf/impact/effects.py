"""Whether code that runs on import only makes a value, or may affect anything in the process."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from drperf.impact.outline import Function, Key, Outline, Statement
from drperf.impact.pieces import Piece

_HARMLESS = re.compile(
    r"""
    abs|all|any|bool|bytearray|bytes|callable|chr|classmethod|complex|dict|divmod|enumerate|float
    |format|frozenset|getattr|hasattr|hash|int|isinstance|issubclass|len|list|max|min|object|ord|pow
    |property|range|repr|reversed|round|set|slice|sorted|staticmethod|str|sum|super|tuple|type|zip
    |[A-Z]\w*(Error|Warning)|dict\.fromkeys
    |(abc|collections|copy|dataclasses|datetime|decimal|enum|fractions|itertools|math|operator|re
      |string|struct|textwrap|types|typing|typing_extensions|os\.path|pathlib|inspect|pytest)\..*
    |functools\.\w+|contextlib\.(async)?contextmanager|json\.(loads|dumps)|logging\.getLogger
    |os\.(getenv|environ\.get|cpu_count)|threading\.(R?Lock|local)|importlib\.util\.find_spec
    |(numpy|torch)\.(arange|array|asarray|device|dtype|empty|eye|full|linspace|ones|tensor|zeros
      |finfo|iinfo|rand|randn|randint|randperm|no_grad|enable_grad|inference_mode|compile)
    |numpy\.random\.(default_rng|RandomState)|random\.Random|torch\.nn\.[A-Z]\w*
    |torch\.jit\.script|torch\.cuda\.is_available|triton\.(jit|autotune|heuristics|Config)
    |numba\.n?jit
    |.*\.(get|items|keys|values|copy|join|split|strip|lower|upper|format|replace|encode|decode
      |startswith|endswith|resolve|reshape|astype|setter|getter|deleter)|\?\.__init__
    """,
    re.VERBOSE,
)
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__call__")


class Effects:
    def __init__(self, outlines: Mapping[str, Outline], ran_on_import: Collection[Key]) -> None:
        self._defined: dict[str, list[Function]] = defaultdict(list)
        self._inner: dict[Key, list[Function]] = defaultdict(list)
        self._known: dict[Key, bool] = {}
        for outline in outlines.values():
            for function in outline.functions.values():
                ran = function.key in ran_on_import
                if function.outer and ran:
                    self._inner[function.outer].append(function)
                elif not function.outer and not function.is_method:
                    self._defined[function.name].append(function)
                elif function.name in _CONSTRUCTORS and ran:
                    self._defined[function.top].append(function)

    def of_statement(self, statement: Statement) -> bool:
        return statement.acts or self._of_piece(statement.piece, statement.file)

    def of_function(self, function: Function) -> bool:
        """With those of its inner functions that ran on import, as a decorator's factory has."""
        if function.key not in self._known:
            self._known[function.key] = True  # recursion is not followed
            self._known[function.key] = self._of_piece(function.body, function.key.file) or any(
                map(self.of_function, self._inner[function.key])
            )
        return self._known[function.key]

    def _of_piece(self, piece: Piece, file: str) -> bool:
        return piece.alters or any(self._of_call(callee, file) for callee in piece.calls)

    def _of_call(self, callee: str, file: str) -> bool:
        named = self._defined.get(callee.rpartition(".")[2], ())
        ours = [function for function in named if _may_be(function.key.file, callee, file)]
        return any(map(self.of_function, ours)) if ours else not _HARMLESS.fullmatch(callee)


def _may_be(defined_in: str, callee: str, called_in: str) -> bool:
    package, dot, _ = callee.partition(".")
    if not dot:
        return defined_in == called_in
    return not package or package in PurePosixPath(defined_in).with_suffix("").parts
