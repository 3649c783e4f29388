"""A file that is of no use, or too much, is exit 2 and one message from every command."""

import gzip
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from pydantic import ValidationError
from refusals import CUSTOM, PAIR, ROW, RUN, refusal, run, save

from drperf import limits, storage
from drperf.errors import DrPerfError
from drperf.model import Run
from drperf.storage import reading


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sparse(path):
    save(path, "[")
    os.truncate(path, limits.MAX_FILE_SIZE + 1)


MAKERS = {
    "is empty": lambda path: save(path, "\ufeff \r\n"),
    "cut off at line 1": lambda path: save(path, json.dumps(RUN)[:50]),
    "a comma too many": lambda path: save(path, '[{"name": "a"},]'),
    "is a binary file": lambda path: save(path, b"\x7fELF\2\1\1\0\0\0\xff"),
    "a zip archive": lambda path: save(path, b"PK\3\4\x14\0"),
    "Git LFS pointer": lambda path: save(path, "version https://git-lfs.github.com/spec/v1\n"),
    "No such file": lambda path: None,
    "levels of symbolic links": lambda path: path.symlink_to(path.name),
    "is a folder": lambda path: (path / "run.json").mkdir(parents=True),
    "is a pipe, and nothing was written": os.mkfifo,
    "is a device": lambda path: path.symlink_to("/dev/zero"),
    "over the limit of 128 MiB": sparse,
    "the limit is 100 levels": lambda path: save(path, "[" * 101 + "]" * 101),
    "nested too deeply": lambda path: save(path, "[" * 100_000),
    "more than 1,000,000 objects": lambda path: save(path, "[" + "{}," * 1_000_001),
    "more than 10,000,000 values": lambda path: save(path, "[" + "0," * 10_000_000),
}


@pytest.mark.parametrize("cause", MAKERS)
def test_report_and_diff_name_the_cause(tmp_path, cause):
    MAKERS[cause](bad := tmp_path / "bad file")
    for command in (["report", bad], ["diff", save(tmp_path / "good", CUSTOM), bad]):
        message = refusal(*command)
        assert cause in message
        assert "bad file" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RUN | {"format": 2, "benchmarks": 0}, "has format 2, and this version reads up to 1"),
        (RUN | {"conclusion": "pass"}, "it is a report"),
        (CUSTOM, "go to `drperf diff`"),
        (gzip.compress(json.dumps(RUN).encode()), "unpack it with gunzip"),
        (RUN | {"notes": ["\ud800"]}, "not valid Unicode"),
        (RUN | {"benchmarks": [0] * 50_001}, "more than 50,000 benchmarks"),
    ],
    ids=["newer", "report", "foreign", "gzip", "surrogate", "many"],
)
def test_a_file_that_is_no_run(tmp_path, content, cause):
    assert cause in refusal("report", save(tmp_path / "run.json", content))


def test_shards_count_together(tmp_path):
    rows = [{"id": str(n), "status": "added"} for n in range(25_001)]
    half = save(tmp_path / "half", RUN | {"benchmarks": rows})
    assert "together, the runs have more than 50,000" in refusal("report", half, half)


def test_what_is_within_the_limits_is_read(tmp_path):
    rows = [ROW | {"id": f"test_{n}", "time": [PAIR]} for n in range(10_000)]
    saved = save(tmp_path / "run.json", RUN | {"benchmarks": rows})
    assert len(storage.read_record(saved, Run).benchmarks) == 10_000
    assert reading.parse_json("[" * 100 + "]" * 100, "deep")


def test_the_size_is_that_of_the_unpacked_file():
    with pytest.raises(DrPerfError, match="over the limit of 128 MiB"):
        reading.gunzipped(gzip.compress(b" " * 2**20) * 129, "bomb")


def test_a_pipe_is_read_to_its_end_but_not_past_the_limit():
    def through_a_pipe(data, limit):
        source, sink = os.pipe()
        writer = threading.Thread(target=lambda: (os.write(sink, data), os.close(sink)))
        with os.fdopen(source, "rb"):
            writer.start()
            return reading.read_bytes(Path(f"/dev/fd/{source}"), limit)

    assert through_a_pipe(b"x" * 200_000, 200_000) == b"x" * 200_000
    with pytest.raises(DrPerfError, match="over the limit of 10 B"):
        through_a_pipe(b"x" * 11, 10)


def test_a_list_is_checked_only_up_to_its_first_fault():
    with pytest.raises(ValidationError) as invalid:
        Run.model_validate(RUN | {"problems": [0] * 1000})
    assert invalid.value.error_count() == 1


def test_millions_of_faults_are_refused_under_a_cap_on_memory(tmp_path):
    bad = save(
        tmp_path / "bad", '{"results": [{"command": "a", "times": [' + '"",' * 2**21 + "0]}]}"
    )
    capped = ["sh", "-c", 'ulimit -v 500000; exec "$@"', "sh", sys.executable, "-m", "drperf"]
    done = subprocess.run([*capped, "diff", bad, bad], capture_output=True, text=True)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert "results.0.times.0: Input should be a valid number" in message


@pytest.mark.parametrize(("cap", "status"), [(150_000, 2), (200_000, 2), (400_000, 0)])
def test_a_small_cap_on_memory_gives_a_result_or_a_message_and_never_a_hang(tmp_path, cap, status):
    saved = save(tmp_path / "run.json", RUN | {"benchmarks": [ROW | {"time": [PAIR] * 5}]})
    capped = ["sh", "-c", f'ulimit -v {cap}; exec "$@"', "sh", sys.executable, "-m", "drperf"]
    command = [*capped, "report", saved, "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "out of memory" in done.stderr) == (status, status == 2), done.stderr


def test_results_go_to_a_folder_and_overwrite_no_input(tmp_path):
    saved, other = save(tmp_path / "report.json", RUN), save(tmp_path / "custom", CUSTOM)
    for command in (["report", saved], ["diff", other, other]):
        assert "it is a file" in refusal(*command, "--out", other)
        assert "Not a directory" in refusal(*command, "--out", other / "below")
    assert "would overwrite" in refusal("report", saved, "--out", ".")
    assert run("report", saved, "--out", "итог 1")[0] == 0


def test_a_name_that_is_not_unicode_does_not_lose_the_run(tmp_path):
    measured = Run.model_validate(RUN).model_copy(update={"notes": (os.fsdecode(b"caf\xe9.py"),)})
    storage.write_record(tmp_path / "run.json", measured)
    assert storage.read_record(tmp_path / "run.json", Run).notes == ("caf?.py",)


def test_a_saved_run_in_other_letter_case_is_the_same_run(tmp_path):
    labels = {"extra_info": {"head": {"GPU": "A100", "kind": "Large"}}}
    text = json.dumps(RUN | {"benchmarks": [ROW | labels]})
    shouted = re.sub(
        r'"(format|time|benchmarks|status|compared|a{40})"', lambda m: m[0].upper(), text
    )
    first, second = (
        storage.read_record(save(tmp_path / "run.json", each), Run) for each in (text, shouted)
    )
    assert shouted != text
    assert first == second
    assert second.benchmarks[0].extra_info == labels["extra_info"]
