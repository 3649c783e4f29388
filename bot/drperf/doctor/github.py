"""Whether the token works, and whether forks wait for approval."""

import re
from collections.abc import Iterator, Mapping

from drperf.doctor.finding import Finding
from drperf.errors import DrPerfError
from drperf.github.api.client import Client
from drperf.github.api.transport import ApiError
from drperf.github.runner.job import WorkflowJob
from drperf.scaffold import APPROVAL_ADVICE

_ORIGIN = re.compile(r"(?:\w+://)?(?:[^@/]+@)?([^/:]+)(?::\d+)?[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_PERMISSIONS = "`contents: read`, `pull-requests: write`, `checks: write` and `statuses: write`"


def check_github(origin: str, environ: Mapping[str, str]) -> Iterator[Finding]:
    client, finding = _connect(origin, environ)
    yield finding
    try:
        policy = client.fork_approval() if client else None
    except ApiError:
        policy = None
    if policy == "all_external_contributors":
        yield Finding("ok", "forks", "every outside contributor's workflow waits for approval")
    elif policy:
        yield Finding("warning", "forks", "some run without approval", APPROVAL_ADVICE)
    else:
        unknown = "only an administrator's token can see whether they wait for approval"
        yield Finding("warning", "forks", unknown, APPROVAL_ADVICE)


def host_and_name(origin: str) -> tuple[str, str]:
    return (found[1], found[2]) if (found := _ORIGIN.fullmatch(origin)) else ("", "")


def _connect(origin: str, environ: Mapping[str, str]) -> tuple[Client | None, Finding]:
    host, name = host_and_name(origin)
    defaults = {"GITHUB_TOKEN": environ.get("GH_TOKEN", ""), "GITHUB_REPOSITORY": name}
    job = WorkflowJob(defaults | {key: value for key, value in environ.items() if value})
    if not job.get("GITHUB_TOKEN"):
        remedy = f"Set it to check it here. In a workflow, give the job {_PERMISSIONS}."
        return None, Finding("warning", "token", "GITHUB_TOKEN is not set", remedy)
    # The token goes to no server that the user has not named.
    if not job.get("GITHUB_REPOSITORY") or not (job.get("GITHUB_API_URL") or host == "github.com"):
        remedy = "Set GITHUB_REPOSITORY, and GITHUB_API_URL such as https://HOST/api/v3."
        return None, Finding("warning", "token", "origin is not on github.com", remedy)
    try:
        client = Client(job)
        client.reach_repository()
    except DrPerfError as error:
        remedy = f"Use a current token for this repository, with {_PERMISSIONS}."
        return None, Finding("FAILED", "token", str(error), remedy)
    # GitHub does not tell a token what it may write, short of trying.
    return client, Finding(
        "ok", "token", f"it can read {job.repository}; a job needs {_PERMISSIONS}"
    )
