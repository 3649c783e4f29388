"""The machine and the run's settings, in words: briefly for the comment, labelled for the page."""

from drperf.model import Gpu, Report
from drperf.report.reach import is_spot_checked
from drperf.text import one_line, plural
from drperf.units import format_bytes, format_seconds

Facts = list[tuple[str, str]]  # labels and values

_MOST_PACKAGES = 6
_MOST_FACTS = 60


def brief_facts(report: Report) -> tuple[str, ...]:
    facts = []
    if machine := report.machine:
        facts += [machine.cpu, plural(machine.cores, "core"), format_bytes(machine.memory)]
        facts += dict.fromkeys(map(_describe_gpu, machine.gpus))
        facts += [machine.system, f"Python {machine.python}" if machine.python else ""]
        facts += [" ".join(pair) for pair in machine.packages.items()][:_MOST_PACKAGES]
    if limit := report.settings.memory_limit:
        facts.append(f"memory limit {format_bytes(limit)}")
    if threads := report.settings.threads:
        facts.append(plural(threads, "thread"))
    if report.settings.cold_l2:
        facts.append("GPU time with a cold L2 cache")
    if report.duration:
        facts.append(f"took {format_seconds(report.duration)}")
    return tuple(one_line(fact, 100) for fact in facts if fact)


def machine_facts(report: Report) -> Facts:
    if (machine := report.machine) is None:
        return []
    return _known(
        ("CPU", machine.cpu),
        ("Cores", str(machine.cores)),
        ("Memory", format_bytes(machine.memory)),
        *(("GPU", _describe_gpu(gpu)) for gpu in machine.gpus),
        ("System", machine.system),
        ("Python", machine.python),
        *machine.packages.items(),
    )


def run_facts(report: Report) -> Facts:
    if files := report.imported:
        return _known(
            ("Tool", files.tool),
            ("Base file", files.base_file),
            ("Head file", files.head_file),
            ("Threshold", threshold(report)),
        )
    settings, shard = report.settings, report.shard
    return _known(
        ("Base", report.base),
        ("Head", report.head),
        ("Suite", ", ".join(settings.suites)),
        ("Scripts", "; ".join(script.run for script in settings.scripts)),
        ("Tests", ", ".join(settings.tests)),
        ("Selection", settings.keyword),
        ("Shard", f"{shard.index}/{shard.count}" if shard else None),
        ("Method", f"Base and head {schedule(report)}"),
        ("Timed calls of a benchmark", calls(report)),
        ("Threshold", threshold(report)),
        ("Memory limit", format_bytes(settings.memory_limit) if settings.memory_limit else None),
        ("Threads", str(settings.threads or "")),
        ("L2 cache for GPU time", "cold" if settings.cold_l2 else None),
        ("Took", format_seconds(report.duration) if report.duration else None),
        ("Changed benchmark files", ", ".join(report.changed_benchmark_files)),
    )


def schedule(report: Report) -> str:
    """Words that complete "base and head …"."""
    count = sum(result.schedule == "one_at_a_time" for result in report.benchmarks)
    if count and count == len(report.benchmarks):
        return "ran one at a time"
    but = f", but ran {plural(count, 'benchmark')} one at a time" if count else ""
    return f"were both in memory, and took turns{but}"


def calls(report: Report) -> str:
    """How many timed calls each side made of a fully measured benchmark, such as "60 to 12,000"."""
    times = (
        result.metrics.get("time") for result in report.benchmarks if not is_spot_checked(result)
    )
    counts = [time.calls for time in times if time and time.calls]
    ends = dict.fromkeys([min(counts), max(counts)] if counts else [])
    return " to ".join(f"{count:,}" for count in ends)


def threshold(report: Report) -> str:
    thresholds = report.settings.thresholds
    exceptions = ", except where the config sets another" if thresholds.rules else ""
    return f"{thresholds.default * 100:.3g}%{exceptions}"


def _describe_gpu(gpu: Gpu) -> str:
    clock = "/".join(str(mhz) for mhz in (gpu.clock_mhz, gpu.max_clock_mhz) if mhz)
    parts = [
        gpu.name,
        format_bytes(gpu.memory) if gpu.memory else None,
        gpu.driver and f"driver {gpu.driver}",
        clock and f"{clock} MHz",
        "exclusive mode" if gpu.exclusive else None,
    ]
    return ", ".join(filter(None, parts))


def _known(*facts: tuple[str, str | None]) -> Facts:
    return [(name, value) for name, value in facts if value][:_MOST_FACTS]
