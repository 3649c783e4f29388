import itertools
import time

import pytest
from fake_fetch import GitHubWithoutGit, fetch_from_memory
from fake_github import FakeGitHub
from fake_runner import Job
from fake_server import serve


@pytest.fixture
def real_git():
    """Makes the fake GitHub keep a real repository, and the plan step fetch from it."""


@pytest.fixture
def server(tmp_path, request, monkeypatch):
    if "real_git" in request.fixturenames:
        github = FakeGitHub(tmp_path / "github")
    else:
        fetch_from_memory(github := GitHubWithoutGit(tmp_path / "github"), monkeypatch)
        monkeypatch.setenv("no_proxy", "127.0.0.1")  # or each request scans every variable twice
    with serve(github) as running:
        running.github.commit({"README.md": "A library.\n"})
        yield running


@pytest.fixture
def github(server):
    return server.github


@pytest.fixture
def job(github, tmp_path):
    """Makes the job that an event starts."""
    numbers = itertools.count(1)
    return lambda event, **options: Job(github, tmp_path / f"job{next(numbers)}", event, **options)


@pytest.fixture
def waits(monkeypatch):
    """The pauses between retries, recorded and not taken."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked
