"""What the fake GitHub's API answers.

A handler gets the request's body or else its query. It returns the status and the document, or
raises a `Refusal`.
"""

from fake_documents import REPOSITORY, comment_document, issue_document, pull_document
from fake_github import MAX_COMMENT
from github_schema import resource

NOT_FOR_APPS = "Resource not accessible by integration"

HANDLERS = {}  # by GitHub's operation id, which also gives each its route


def serves(operation):
    def register(handler):
        HANDLERS[operation] = handler
        return handler

    return register


class Refusal(Exception):
    def __init__(self, status, message):
        self.status = status
        self.document = {"message": message, "documentation_url": ""}


@serves("users/get-authenticated")
def _get_user(github, account, _):
    if account.login.endswith("[bot]"):
        raise Refusal(403, NOT_FOR_APPS)
    return 200, resource("public-user", login=account.login)


@serves("pulls/get")
def _get_pull(github, account, _, pull_number):
    return 200, pull_document(github, _find_pull(github, pull_number))


@serves("pulls/list")
def _list_pulls(github, account, query):
    def head(pull):
        return f"{pull.repository.partition('/')[0]}:topic-{pull.number}"

    return 200, [
        pull_document(github, pull, "pull-request-simple")
        for pull in github.pulls.values()
        if (pull.state, head(pull)) == (query["state"], query["head"])
    ]


@serves("repos/get")
def _get_repository(github, account, _):
    return 200, resource("full-repository", full_name=REPOSITORY, default_branch="main")


@serves("repos/list-pull-requests-associated-with-commit")
def _list_pulls_with(github, account, _, commit_sha):
    pulls = (pull for pull in github.pulls.values() if commit_sha in (pull.head, *pull.merged_as))
    return 200, [pull_document(github, pull, "pull-request-simple") for pull in pulls]


@serves("issues/list-for-repo")
def _list_issues(github, account, query):
    found = [
        issue_document(github, issue)
        for issue in github.issues
        if query.get("state", "open") in ("all", issue.state)
        and query.get("creator", issue.author) == issue.author
    ]
    return 200, found if query.get("direction") == "asc" else found[::-1]


@serves("issues/create")
def _create_issue(github, account, sent):
    _check_write(account, sent["body"], "issues")
    return 201, issue_document(github, github.open_issue(account.login, **sent))


@serves("issues/update")
def _update_issue(github, account, sent, issue_number):
    _check_write(account, sent["body"], "issues")
    (issue,) = (issue for issue in github.issues if str(issue.number) == issue_number)
    vars(issue).update(sent)
    return 200, issue_document(github, issue)


@serves("actions/get-fork-pr-contributor-approval-permissions-repository")
def _get_approval_policy(github, account, _):
    if github.roles.get(account.login) != "admin":
        raise Refusal(403, NOT_FOR_APPS)
    return 200, {"approval_policy": github.approval_policy}


@serves("repos/get-collaborator-permission-level")
def _get_permission(github, account, _, username):
    if username.endswith("[bot]"):
        raise Refusal(404, f"{username} is not a user")
    role = github.roles.get(username, "read")
    permission = {"maintain": "write", "triage": "read"}.get(role, role)
    return 200, resource(
        "repository-collaborator-permission", permission=permission, role_name=role
    )


@serves("issues/list-comments")
def _list_comments(github, account, _, issue_number):
    number = _find_pull(github, issue_number).number
    return 200, [comment_document(github, c) for c in github.comments if c.number == number]


@serves("issues/create-comment")
def _create_comment(github, account, sent, issue_number):
    number = _find_pull(github, issue_number).number
    _check_write(account, sent["body"])
    return 201, comment_document(github, github.add_comment(number, account.login, sent["body"]))


@serves("issues/update-comment")
def _update_comment(github, account, sent, comment_id):
    comment = _find_comment(github, comment_id)
    _check_write(account, sent["body"])  # write access is enough to edit anyone's
    comment.body, comment.edited = sent["body"], True
    return 200, comment_document(github, comment)


@serves("issues/delete-comment")
def _delete_comment(github, account, _, comment_id):
    _require(account, "pull-requests")
    github.comments.remove(_find_comment(github, comment_id))
    return 204, None


@serves("reactions/create-for-issue-comment")
def _react(github, account, sent, comment_id):
    _require(account, "pull-requests")
    reaction = (_find_comment(github, comment_id).id, sent["content"])
    if new := reaction not in github.reactions:
        github.reactions.append(reaction)
    return 201 if new else 200, resource("reaction", content=sent["content"])


@serves("checks/list-for-ref")
def _list_checks(github, account, query, ref):
    wanted = (ref, query["check_name"])
    runs = [run for run in github.check_runs if (run["head_sha"], run["name"]) == wanted][-1:]
    return 200, {"total_count": len(runs), "check_runs": runs}


@serves("checks/create")
def _create_check(github, account, sent):
    run = resource("check-run", id=next(github.ids))
    _change_check(github, account, run, sent)
    github.check_runs.append(run)
    return 201, run


@serves("checks/update")
def _update_check(github, account, sent, check_run_id):
    (run,) = (run for run in github.check_runs if str(run["id"]) == check_run_id)
    assert run["status"] != "completed" or "conclusion" in sent, "a check cannot reopen"
    _change_check(github, account, run, sent)
    return 200, run


@serves("repos/create-commit-status")
def _create_status(github, account, sent, sha):
    _require(account, "statuses")
    if len(sent["description"]) > 140:
        raise Refusal(422, "Validation Failed")
    github.statuses.append(sent | {"sha": sha})
    return 201, resource("status", state=sent["state"])


@serves("actions/get-workflow-run")
def _get_run(github, account, _, run_id):
    return 200, resource("workflow-run", status=github.run_statuses[int(run_id)])


@serves("actions/list-workflow-run-artifacts")
def _list_artifacts(github, account, _, run_id):
    found = [
        resource("artifact", id=number, name=name, created_at=f"2026-01-01T00:{minute:02}:00Z")
        for minute, (number, (run, name, _)) in enumerate(github.artifacts.items())
        if str(run) == run_id
    ]
    return 200, {"total_count": len(found), "artifacts": found}


@serves("actions/download-artifact")
def _download_artifact(github, account, _, artifact_id, archive_format):
    return 302, f"{github.url}/store/{artifact_id}"


def graphql(github, account, sent):
    if sent["query"].split() != ["query", "{", "viewer", "{", "login", "}", "}"]:
        raise NotImplementedError(sent["query"])
    return 200, {"data": {"viewer": {"login": account.login}}}


def _check_write(account, body, scope="pull-requests"):
    _require(account, scope)
    if len(body) > MAX_COMMENT:
        raise Refusal(422, "Validation Failed")


def _change_check(github, account, run, sent):
    _require(account, "checks")
    if not account.login.endswith("[bot]"):
        raise Refusal(403, "You must authenticate via a GitHub App.")
    output = dict(sent["output"])
    annotations = output.pop("annotations", [])  # replies do not repeat them
    if len(annotations) > 50 or any(len(text.encode()) > 65_535 for text in output.values()):
        raise Refusal(422, "Validation Failed")
    github.annotations += annotations
    run |= sent | {"output": run["output"] | output}


def _find_comment(github, comment_id):
    for comment in github.comments:
        if str(comment.id) == comment_id:
            return comment
    raise Refusal(404, "Not Found")


def _find_pull(github, number):
    if int(number) not in github.pulls:
        raise Refusal(404, "Not Found")
    return github.pulls[int(number)]


def _require(account, scope):
    if scope not in account.scopes:
        raise Refusal(403, NOT_FOR_APPS)
