from drperf.measure.machine.tuning import advise_on_settings
from projects import write


def test_each_unsteady_setting_gets_its_remedy(tmp_path):
    files = {"cpu0/cpufreq/scaling_governor": "powersave", "cpufreq/boost": "1", "smt/active": "1"}
    write(tmp_path, files)
    governor, boost, smt = advise_on_settings(tmp_path)
    assert "--governor performance" in governor
    assert f"Write 0 to {tmp_path}/cpufreq/boost" in boost
    assert "smt/control" in smt


def test_a_tuned_or_unknown_machine_gets_none(tmp_path):
    assert advise_on_settings(tmp_path) == []
    write(tmp_path, {"cpu0/cpufreq/scaling_governor": "performance", "intel_pstate/no_turbo": "1"})
    assert advise_on_settings(tmp_path) == []
