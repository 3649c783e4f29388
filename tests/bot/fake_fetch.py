"""Commits in memory, in place of git, whose processes would take most of a test's time.

A test that is about fetching, or that starts `drperf`, asks for the fixture `real_git`.
"""

import hashlib

from fake_github import FakeGitHub

from drperf.github.planning import pull_handle, step
from drperf.github.planning.fetch import Code
from drperf.model import Past


class GitHubWithoutGit(FakeGitHub):
    def __init__(self, folder):
        self.refs = {}
        self.commits = {None: ((), {})}  # by id: the history up to it, and the files
        super().__init__(folder)

    def create_repository(self, name):
        return None

    def tip(self, branch):
        return self.refs[f"refs/heads/{branch}"]

    def commit(self, files, ref="refs/heads/main", parent=None):
        parent = self.refs.get(f"refs/heads/{parent}", parent) if parent else self.refs.get(ref)
        history, before = self.commits[parent]
        self.refs[ref] = commit = hashlib.sha1(b"%d" % next(self.ids)).hexdigest()
        self.commits[commit] = (*history, commit), before | files
        return commit


def fetch_from_memory(github, monkeypatch):
    class Origin:
        def __init__(self, job, base_name, destination):
            self.history, self.files = github.commits[github.tip(base_name)]

        def has(self, path):
            return path in self.files

        def read(self, name):
            return self.files[name].encode() if self.has(name) else None

        def fetch(self, head):
            history, _ = github.commits[head]
            shared = [commit for commit in history if commit in self.history]
            return Code(None, shared[-1], head, frozenset(history) - set(shared))

    monkeypatch.setattr(pull_handle, "Origin", Origin)
    monkeypatch.setattr(step, "complete_code", lambda code: None)
    monkeypatch.setattr(step, "_past", lambda handle, base: Past())
