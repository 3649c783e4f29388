"""What the plan step fetches, and whose settings it takes."""

import base64

import pytest
from fake_github import REPOSITORY, TOKEN, git

from drperf.errors import DrPerfError
from drperf.github.plan import Plan

pytestmark = pytest.mark.usefixtures("real_git")


def test_base_is_the_merge_base(github, job):
    github.open_pull()
    merged = github.commit({"merged.txt": ""})
    git(github.origin, "checkout", "--quiet", "refs/pull/7/head")
    git(github.origin, "merge", "--quiet", "--no-edit", merged)
    git(github.origin, "update-ref", "refs/pull/7/head", "HEAD")
    github.commit({"later.txt": ""})

    pushed = job(github.push())
    pushed.step("plan")
    assert pushed.plan["base"] == merged != github.pulls[7].base_snapshot


def test_a_pull_request_into_another_branch(github, job):
    release = github.commit({}, "refs/heads/release/2.x", parent="main")
    github.open_pull()
    github.commit({}, "refs/pull/7/head", parent=release)
    github.pulls[7].base = "release/2.x"

    pushed = job(github.push())
    pushed.run(ratio=2)
    assert pushed.plan["base"] == release
    assert "release/2.x" in github.reports()[0]


def test_thresholds_come_from_the_base_branch(github, job):
    opened = github.open_pull({"drperf.toml": 'threshold = "900%"\n'})
    github.commit({"drperf.toml": 'threshold = "50%"\n'})

    for ratio, conclusion in [(1.2, "pass"), (2, "fail")]:
        planned = job(opened)
        planned.run(ratio)
        assert planned.outputs["conclusion"] == conclusion


def test_a_mistake_in_the_config_is_named_in_the_comment(github, job):
    github.commit({"drperf.toml": 'treshold = "5%"\n'})
    opened = job(github.open_pull())

    with pytest.raises(DrPerfError, match=r"on main, drperf\.toml: treshold"):
        opened.step(None)
    assert "did you mean threshold?" in github.reports()[0]
    assert (opened.outputs, github.check()) == ({"conclusion": "incomplete"}, "failure")


def test_a_job_needs_no_checkout(github, job):
    opened = job(github.open_pull(), checkout=False)
    opened.run()
    assert opened.outputs["conclusion"] == "pass"


def test_a_job_needs_only_the_documented_variables(github, job, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    opened = job(github.open_pull(), GITHUB_SERVER_URL=None, GITHUB_RUN_ID=None, RUNNER_TEMP=None)
    opened.temp = tmp_path
    opened.run()
    assert f"As of commit `{github.pulls[7].head[:7]}`" in github.reports()[0]


def test_a_private_origin_gets_the_token(github, job):
    opened = job(github.open_pull(), http=True)
    opened.run()
    assert opened.outputs["conclusion"] == "pass"


def test_the_plan_holds_private_submodules_and_no_token(github, job):
    vendored = github.create_repository("org/vendored")
    git(vendored, "commit", "--quiet", "--allow-empty", "--message=Start")
    pinned = git(vendored, "rev-parse", "HEAD")
    git(github.origin, "update-index", "--add", "--cacheinfo", f"160000,{pinned},vendored")
    github.commit({".gitmodules": '[submodule "v"]\npath = vendored\nurl = ../vendored.git\n'})
    opened = job(github.open_pull())
    with_token = github.url.replace("//", f"//x-access-token:{TOKEN}@")
    git(opened.workspace, "remote", "set-url", "origin", f"{with_token}/{REPOSITORY}")
    opened.step("plan")

    assert git(opened.handover / "plan/code.git/modules/v", "cat-file", "-t", pinned) == "commit"
    secrets = (TOKEN.encode(), base64.b64encode(f"x-access-token:{TOKEN}".encode()))
    for path in opened.handover.rglob("*"):
        assert path.is_dir() or not any(secret in path.read_bytes() for secret in secrets), path


@pytest.mark.parametrize(
    ("pathspecs", "names"),
    [(None, {"README.md", "requirements.txt"}), ("requirements*\n", {"requirements.txt"})],
)
def test_the_setup_command_gets_bases_files(github, job, pathspecs, names):
    github.commit({"requirements.txt": "of base"})
    event = github.open_pull({"requirements.txt": "of head"})
    opened = job(event, INPUT_SETUP="true", INPUT_SETUP_FILES=pathspecs)
    opened.step("plan")

    project = opened.handover / "setup/project"
    assert {path.name for path in project.iterdir()} == names
    assert (project / "requirements.txt").read_text() == "of base"


def test_the_setup_files_do_not_depend_on_the_lfs_filter(github, job, monkeypatch, tmp_path):
    github.commit({".gitattributes": "*.bin filter=lfs\n"})
    github.commit({"weights.bin": "a pointer"})
    opened = job(github.open_pull(), INPUT_SETUP="true")
    (tmp_path / "gitconfig").write_text('[filter "lfs"]\nprocess = false\nrequired = true\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    opened.step("plan")
    assert (opened.handover / "setup/project/weights.bin").read_text() == "a pointer"


def test_setup_files_that_match_nothing_are_named(github, job):
    opened = job(github.open_pull(), INPUT_SETUP="true", INPUT_SETUP_FILES="missing.txt")
    with pytest.raises(DrPerfError, match=r"setup-files must match.*missing\.txt"):
        opened.step("plan")


def test_a_failed_fetch_is_reported_in_the_comment(github, job, waits):
    opened = job(github.open_pull())
    git(github.origin, "update-ref", "-d", "refs/heads/main")
    with pytest.raises(DrPerfError, match="cannot fetch the code"):
        opened.step("plan")
    assert "could not measure" in github.reports()[0]


def test_a_repository_left_in_the_workspace_does_not_decide_what_is_fetched(github, job):
    github.commit({"drperf.toml": 'threshold = "4%"'})
    opened = job(github.open_pull())
    git(github.folder, "clone", "--quiet", "--mirror", github.origin, "stale")
    git(github.folder / "stale", "update-ref", "refs/heads/main", "main~")
    git(opened.workspace, "remote", "set-url", "origin", github.folder / "stale")
    opened.step("plan")
    assert Plan.model_validate(opened.plan).policy.config.thresholds.default == 0.04


def test_an_earlier_jobs_result_is_never_published(github, job):
    opened = job(github.open_pull())
    opened.run()
    opened.step("plan")
    opened.step("publish")
    assert opened.outputs["conclusion"] == "incomplete"
