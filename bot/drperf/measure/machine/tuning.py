"""Settings and load that make a machine's times less steady."""

from pathlib import Path

import psutil

_CPUS = Path("/sys/devices/system/cpu")
_BUSY_CORES, _STOLEN_PERCENT = 0.25, 1.0


def advise_on_load(seconds: float = 1.0) -> list[str]:
    """Watches the machine, so call it while nothing of ours runs."""
    shares = psutil.cpu_times_percent(seconds)
    waiting = shares.idle + getattr(shares, "iowait", 0)
    busy = (100 - waiting) / 100 * (psutil.cpu_count() or 1)
    advice = []
    if busy > _BUSY_CORES:
        advice.append(
            f"Other processes keep {busy:.1f} cores busy. Run one job at a time on this machine."
        )
    if (stolen := getattr(shares, "steal", 0)) > _STOLEN_PERCENT:
        advice.append(
            f"The hypervisor gives {stolen:.0f}% of the CPU time to other guests. "
            "Use an instance with dedicated cores."
        )
    return advice


def advise_on_settings(cpus: Path = _CPUS) -> list[str]:
    advice = []
    governors = {_read(file) for file in cpus.glob("cpu*/cpufreq/scaling_governor")}
    if governors - {"performance", ""}:
        advice.append(
            "The CPU changes its clock with the load. "
            "Run `cpupower frequency-set --governor performance`."
        )
    for name, boosting, off in (("intel_pstate/no_turbo", "0", 1), ("cpufreq/boost", "1", 0)):
        if _read(cpus / name) == boosting:
            advice.append(f"Turbo boost follows the temperature. Write {off} to {cpus / name}.")
    if _read(cpus / "smt/active") == "1":
        advice.append(f"Two threads share each core. Write off to {cpus / 'smt/control'}.")
    return advice


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
