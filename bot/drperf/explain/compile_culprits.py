"""The line to name for something that `torch.compile` newly does."""

import re

from drperf.explain.sources import Sources
from drperf.explain.traces import CompileEvent, Line

_SETTING = re.compile(
    r"""(?<!\bre\.)\bcompile\( | ^@.*\b(compile|disable)\b | \b(compiler|_dynamo|_inductor)\.\w
      | \b(dynamic|fullgraph)\s*= | ["'](reduce-overhead|max-autotune|inductor|(aot_)?eager)
      | ["'.]cudagraphs
    """,
    re.VERBOSE,
)
# By kind, the settings that can be behind it although torch names a line of its own.
_OVERRULING = {
    "graph_break": re.compile("disable|config"),
    "recompilation": re.compile("dynamic|config"),
    "eager_fallback": re.compile("dynamic|config"),
}


class Culprits:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.settings = sources.edits_about(_SETTING)  # edited lines that tell torch how to compile

    def line_for(self, kind: str, event: CompileEvent) -> Line | None:
        """The line that torch names, unless the change is elsewhere on the way to it."""
        sources, named = self._sources, event.lines[-1:]
        stack = [*event.callers, *event.lines][::-1]
        near = [*filter(None, [event.entry]), *stack]
        keys = {line: sources.key("head", *line) for line in near}
        edited = [line for line in near if sources.changed(keys[line]) == "function"]
        affected = [line for line in stack if sources.is_affected(keys[line], line[1])]
        files, overruling = {file for file, _ in near}, _OVERRULING.get(kind) if named else None
        settings = [
            line
            for line in sorted(self.settings, key=lambda line: line[0] not in files)
            if not overruling or overruling.search(sources.text("head", *line))
        ]
        candidates = [
            *(line for line in named if line in affected),
            *(line for line in settings if sources.key("head", *line) in keys.values()),
            *(line for line in named if line in edited),
            *affected,
            # A new function that is not on the way is some other code's, such as a test's.
            *(line for line in settings if not sources.is_new(sources.key("head", *line))),
            *named,
            *((line[0], number) for line in edited for number in sources.changed_lines(keys[line])),
            *near,
        ]
        return next(iter(candidates), None)
