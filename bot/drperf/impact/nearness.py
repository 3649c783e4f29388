"""Which functions name the change, or name one that does: those that might come to run it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from drperf.impact.footprint import MODULE
from drperf.impact.outline import Function, Key, Outline

# Python, torch or asv calls these for whoever uses their class.
_CALLED_FOR_THE_CLASS = ("forward", "backward", "setup", "setup_cache", "teardown")


class Mentions:
    """Who mentions each name, among some modules."""

    def __init__(self, outlines: Iterable[Outline]) -> None:
        self._functions: dict[Key, Function] = {}
        self._users: dict[str, list[Key]] = defaultdict(list)
        self._derived: dict[str, set[str]] = defaultdict(set)  # names that are built from each
        self._members: dict[tuple[str, str], list[Key]] = defaultdict(list)  # by file and class
        for outline in outlines:
            self._functions |= outline.functions
            for key, function in outline.functions.items():
                piece = function.body
                # A parameter may be a fixture, but a library's are far more often no such thing.
                fixtures = function.parameters if function.name.startswith("test") else ()
                for name in {*piece.globals, *piece.attributes, *piece.strings, *fixtures}:
                    self._users[name].append(key)
                self._members[key.file, function.top] += [key] if function.is_method else []
            for statement in outline.statements:
                piece = statement.piece
                for name in {*piece.globals, *piece.attributes, *piece.strings}:
                    self._derived[name] |= statement.defines
                    self._users[name].append(statement.function or Key(statement.file, MODULE, 0))

    def distances(self, changed: Iterable[Key], names: Iterable[str] = ()) -> Mapping[Key, int]:
        """For each function that leads to `changed` or mentions `names`, the fewest steps."""
        found = dict.fromkeys(changed, 0)
        frontier, wanted, seen, steps = list(found), set(names), set[str](), 0
        while frontier or wanted:
            steps += 1
            reached: list[Key] = []
            for key in frontier:
                name, function = key.name.rpartition(".")[2], self._functions.get(key)
                is_special = name.startswith("__")
                wanted |= set() if is_special else {name}
                reached += [function.outer] if function and function.outer else []
                if (
                    function
                    and function.is_method
                    and (is_special or name in _CALLED_FOR_THE_CLASS)
                ):
                    wanted.add(function.top)
                    reached += self._members[key.file, function.top]
            wanted -= seen
            seen |= wanted
            reached += [key for name in wanted for key in self._users.get(name, ())]
            wanted = {each for name in wanted for each in self._derived.get(name, ())} - seen
            frontier = [key for key in dict.fromkeys(reached) if key not in found]
            found |= dict.fromkeys(frontier, steps)
        return found
