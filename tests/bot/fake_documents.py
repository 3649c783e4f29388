"""The fake GitHub's objects as JSON, for its events and its API alike."""

from github_schema import resource

REPOSITORY = "org/lib"


def link(github, path):
    return f"{github.api_url}/repos/{REPOSITORY}/{path}"


def pull_document(github, pull, kind="pull-request"):
    document = resource(
        kind,
        user=resource("simple-user", login=pull.author),
        draft=pull.draft,
        number=pull.number,
        url=link(github, f"pulls/{pull.number}"),
        issue_url=link(github, f"issues/{pull.number}"),
        state=pull.state,
        merged_at="2026-01-03T00:00:00Z" if pull.merged_as else None,
        labels=[label_document(name) for name in pull.labels],
    )
    document["head"] |= {
        "ref": f"topic-{pull.number}",
        "sha": pull.head,
        "repo": repository_document(pull.repository),
    }
    document["base"] |= {
        "ref": pull.base,
        "sha": pull.base_snapshot,
        "repo": repository_document(REPOSITORY),
    }
    return document


def issue_document(github, issue):
    return resource(
        "issue",
        number=issue.number,
        state=issue.state,
        title=issue.title,
        body=issue.body,
        user=resource("simple-user", login=issue.author),
        html_url=f"{github.url}/{REPOSITORY}/issues/{issue.number}",
    )


def comment_document(github, comment):
    kind = "Bot" if comment.author.endswith("[bot]") else "User"
    return resource(
        "issue-comment",
        id=comment.id,
        url=link(github, f"issues/comments/{comment.id}"),
        issue_url=link(github, f"issues/{comment.number}"),
        html_url=f"{github.url}/{REPOSITORY}/pull/{comment.number}#issuecomment-{comment.id}",
        user=resource("simple-user", login=comment.author, type=kind),
        body=comment.body,
        created_at="2026-01-01T00:00:00Z",
        updated_at="2026-01-02T00:00:00Z" if comment.edited else "2026-01-01T00:00:00Z",
    )


def repository_document(name):
    return resource(
        "repository",
        name=name.partition("/")[2],
        full_name=name,
        fork=name != REPOSITORY,
        default_branch="main",
    )


def label_document(name):
    blanks = dict.fromkeys(["node_id", "url", "color", "description"], "")
    nulls = dict.fromkeys(["archived_at", "archived_by"])
    return {"id": 1, "name": name, "default": False, **blanks, **nulls}
