"""The fake GitHub over HTTP on loopback: the REST API, git's protocol, and injected faults."""

import base64
import hashlib
import json
import os
import subprocess
import threading
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import github_schema
from fake_api import HANDLERS, Refusal, graphql
from fake_github import REPOSITORY

API = "/api/v3"


@dataclass
class Request:
    operation: str  # GitHub's id for it, or `graphql`
    method: str
    document: dict | None


@dataclass
class Fault:
    """Replaces the reply to an API request."""

    at: str | int  # an operation, or an index into `Server.requests`
    status: int | None = 502  # None: hang up
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    after_effect: bool = False  # the request is carried out first
    times: float = 1


class Server(ThreadingHTTPServer):
    def __init__(self, github):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.github = github
        github.url = f"http://127.0.0.1:{self.server_port}"
        github.api_url = github.url + API
        self.requests = []
        self.rate_used = 0
        self.faults = []
        self.before = {}  # by operation: what happens on GitHub just before the next such request
        self.violations = []  # of GitHub's description, by either party
        self.lock = threading.Lock()

    @property
    def writes(self):
        return [r for r in self.requests if r.method != "GET" and r.operation != "graphql"]

    def receive(self, request):
        """Record `request`, and return the fault that is due, if any."""
        self.requests.append(request)
        if meanwhile := self.before.pop(request.operation, None):
            self.lock.release()  # it may be another job, with requests of its own
            try:
                meanwhile()
            finally:
                self.lock.acquire()
        for fault in self.faults:
            if fault.times > 0 and fault.at in (request.operation, len(self.requests) - 1):
                fault.times -= 1
                return fault
        return None

    def handle_error(self, request, client_address):
        self.violations.append(traceback.format_exc())


@contextmanager
def serve(github):
    with Server(github) as server:
        threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
    assert not server.violations, "\n".join(server.violations)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # which keeps a connection open, as GitHub does
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionResetError):  # a client may end with its connection open
            super().handle()

    def _handle(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path.startswith("/api/"):
            with self.server.lock:
                self._api(url.path, dict(parse_qsl(url.query)), json.loads(body or "null"))
        elif url.path.startswith("/store/"):
            assert "Authorization" not in self.headers, "the token left the API"
            self._send(200, {}, self.server.github.artifacts[int(url.path.split("/")[2])][2])
        else:
            self._git(url, body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _handle

    def log_message(self, *_):
        pass

    def _api(self, path, query, sent):
        if (self.command, path) == ("POST", "/api/graphql"):
            operation, parameters = "graphql", {}
        else:
            operation, parameters = github_schema.route(self.command, path.removeprefix(API))
        assert operation, f"the fake does not serve {self.command} {path}"
        fault = self.server.receive(Request(operation, self.command, sent))
        if fault is None or fault.after_effect:
            status, document = self._answer(operation, parameters, sent, query)
            headers = {}
            if status == 302:
                document, headers = None, {"Location": document}
            elif isinstance(document, list):
                document, headers = self._page(document, path, query)
            if self.command == "GET" and status == 200:
                headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(document).encode()).hexdigest()}"'
                if self.headers.get("If-None-Match") == headers["ETag"]:
                    status, document = 304, None
            self.server.rate_used += status != 304
            if operation != "graphql" and status != 304:
                github_schema.check_reply(operation, status, document)
        if fault:
            status, document, headers = fault.status, {"message": fault.message}, fault.headers
        if status is None:
            self.close_connection = True
        else:
            text = "" if document is None else json.dumps(document)
            self._send(status, {"Content-Type": "application/json"} | headers, text)

    def _answer(self, operation, parameters, sent, query):
        github = self.server.github
        parameters = {name: unquote(value) for name, value in parameters.items()}
        try:
            if (account := self._account()) is None:
                raise Refusal(401, "Bad credentials")
            if operation == "graphql":
                return graphql(github, account, sent)
            if "repo" in parameters:
                repository = f"{parameters.pop('owner')}/{parameters.pop('repo')}"
                if repository != REPOSITORY:
                    raise Refusal(404, "Not Found")
            github_schema.check_request(operation, sent)
            return HANDLERS[operation](github, account, sent or query, **parameters)
        except Refusal as refusal:
            return refusal.status, refusal.document

    def _page(self, items, path, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        headers = {}
        if page * size < len(items):
            following = f"{self.server.github.url}{path}?{urlencode(query | {'page': page + 1})}"
            headers["Link"] = f'<{following}>; rel="next"'
        return items[(page - 1) * size : page * size], headers

    def _account(self):
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        return self.server.github.accounts.get(token)

    def _git(self, url, body):
        """Every repository is private, so that a fetch proves that the token was sent."""
        if self._account() is None:
            self._send(401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, "")
            return
        if "git-receive-pack" in self.path and "contents" not in self._account().scopes:
            self._send(403, {}, "Write access to repository not granted.")
            return
        variables = {
            "REMOTE_USER": self._account().login,  # without which git takes no push
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.github.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path.replace(".git/", "/"),
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        cgi = subprocess.run(
            ["git", "http-backend"], env=variables, input=body, capture_output=True
        )
        head, _, content = cgi.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._send(int(headers.pop("Status", "200").split()[0]), headers, content)

    def _send(self, status, headers, content):
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
