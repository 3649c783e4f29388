"""Requests to GitHub: what is repeated, how long to wait, and how a failure is explained."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from github import Auth, Github, GithubException

from drperf.errors import DrPerfError
from drperf.github.runner.job import log
from drperf.units import format_bytes

ATTEMPTS = 4
MAX_WAIT = 180  # seconds in one step, for all rate limits together
_TIMEOUT = 15
_MAX_PAGES = 100

Answer = TypeVar("Answer")


class ApiError(DrPerfError):
    def __init__(self, message: str, status: int | None, *, limited: bool = False) -> None:
        super().__init__(message)
        self.status, self.limited = status, limited

    @property
    def transient(self) -> bool:
        """Whether another try may work. If so, a write may have gone through all the same."""
        return self.status is None or (self.status >= 500 and self.status != 501)

    @property
    def refused(self) -> bool:
        """Whether the token may not make this request, or the server does not offer it."""
        return not (self.transient or self.limited)


@dataclass(frozen=True)
class Call:
    purpose: str  # completes "cannot …"
    path: str
    permission: str | None = None  # that a workflow must give its job


def pause(attempt: int) -> None:
    time.sleep(2**attempt / 4)


def create_once(create: Callable[[], Answer], find: Callable[[], Answer | None]) -> Answer:
    """Repeat a failed `create`, unless `find` shows that it took effect in spite of the error."""
    attempt = 0
    while True:
        attempt += 1
        try:
            return create()
        except ApiError as error:
            if not error.transient:
                raise
            pause(attempt + 1)  # a write that GitHub gave up answering may still be landing
            if found := find():
                return found
            if attempt == ATTEMPTS:
                raise


class Transport:
    def __init__(self, api_url: str, token: str) -> None:
        if urlsplit(api_url).scheme not in ("http", "https"):
            raise DrPerfError(f"GITHUB_API_URL is not a URL: {api_url!r}")
        self._api_url, self._token = api_url, token
        self._waited = 0.0
        self._polled: dict[str, tuple[str | None, Any]] = {}
        self._requester = Github(
            base_url=api_url,
            auth=Auth.Token(token),
            user_agent="drperf",
            timeout=_TIMEOUT,
            # PyGithub's retries obey a Retry-After of hours. They also treat all POSTs alike, so
            # they either repeat one whose reply was lost or give up on one that was rate-limited.
            retry=None,
            # A step makes a handful of requests, and a cancelled job has seconds to make them.
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def send(self, verb: str, call: Call, body: object = None, *, once: bool = False) -> Any:
        """`once` is for a request that must not take effect twice."""
        return self._json(verb, call, once, input=body)[1]

    def poll(self, call: Call) -> Any:
        """A GET whose answer, if it is the same as the last, costs none of the rate limit."""
        tag, known = self._polled.get(call.path, (None, None))
        headers, reply = self._json("GET", call, headers={"If-None-Match": tag} if tag else {})
        if reply is not None:
            self._polled[call.path] = (headers.get("etag"), reply)
        return known if reply is None else reply

    def items(self, call: Call, key: str, query: Mapping[str, str]) -> Iterator[Any]:
        """The items on every page. Some replies are the list, and others hold it under `key`."""
        # By number: behind a proxy, the link to the next page names a host that is not the API's.
        for number in range(1, _MAX_PAGES + 1):
            paging = {"per_page": 100, "page": number}
            headers, page = self._json("GET", call, parameters={**query, **paging})
            if not isinstance(items := page.get(key) if isinstance(page, dict) else page, list):
                raise ApiError(f"cannot {call.purpose}: GitHub's reply is not a list", None)
            yield from items
            if 'rel="next"' not in headers.get("link", ""):
                return

    def graphql(self, call: Call, query: str) -> Any:
        return self._persist(call, lambda: self._requester.graphql_query(query, {})[1])

    def download(self, call: Call, file: IO[bytes], limit: int) -> None:
        def get(url: str, headers: dict[str, str]) -> requests.Response:
            return requests.get(
                url, headers=headers, stream=True, timeout=_TIMEOUT, allow_redirects=not headers
            )

        def fetch() -> None:
            reply = get(self._api_url + call.path, {"Authorization": f"token {self._token}"})
            if reply.is_redirect:  # to a store that must not get the token
                reply.close()
                reply = get(urljoin(reply.url, reply.headers["location"]), {})
            with reply:
                if not reply.ok:
                    said = {"message": reply.reason}
                    raise GithubException(reply.status_code, said, dict(reply.headers))
                file.seek(0)
                file.truncate()
                for chunk in reply.iter_content(2**20):
                    file.write(chunk)
                    if file.tell() > limit:
                        raise DrPerfError(
                            f"cannot {call.purpose}: it is over {format_bytes(limit)}"
                        )

        self._persist(call, fetch)

    def _json(
        self, verb: str, call: Call, once: bool = False, **options: Any
    ) -> tuple[dict[str, Any], Any]:
        request = partial(self._requester.requestJsonAndCheck, verb, call.path, **options)
        return self._persist(call, request, once)

    def _persist(self, call: Call, request: Callable[[], Answer], once: bool = False) -> Answer:
        attempt = 0
        while True:
            attempt, wait = attempt + 1, None
            try:
                return request()
            except GithubException as refusal:
                wait = _rate_limit(refusal)
                error = _explain(call, refusal, wait)
            # The last two are PyGithub's, for a reply that is cut off and for a redirection.
            except (requests.RequestException, ValueError, RuntimeError) as cause:
                said = f"no usable answer from GitHub ({type(cause).__name__})"
                error = ApiError(f"cannot {call.purpose}: {said}", None)
            if attempt == ATTEMPTS:
                raise error
            # A limited request was not carried out, so any can be sent again.
            if wait is not None and self._waited + wait <= MAX_WAIT:
                log(f"waiting {wait:.0f} s for GitHub's rate limit")
                self._waited += wait
                time.sleep(wait)
            elif error.transient and not once:
                pause(attempt)
            else:
                raise error


def _rate_limit(refusal: GithubException) -> float | None:
    """How long GitHub asks us to wait, if that is why it refused."""
    if refusal.status not in (403, 429):
        return None
    headers = {name.lower(): value for name, value in (refusal.headers or {}).items()}
    if (after := _number(headers, "retry-after")) is not None:
        return after
    reset = _number(headers, "x-ratelimit-reset")
    if _number(headers, "x-ratelimit-remaining") == 0 and reset is not None:
        return max(reset - time.time(), 0) + 1
    return 60 if refusal.status == 429 or "rate limit" in _said(refusal).lower() else None


def _number(headers: Mapping[str, object], name: str) -> int | None:
    text = str(headers.get(name, "")).strip()
    return int(text) if text.isdecimal() else None


def _said(refusal: GithubException) -> str:
    return str(refusal.data.get("message", ""))[:200] if isinstance(refusal.data, dict) else ""


def _explain(call: Call, refusal: GithubException, wait: float | None) -> ApiError:
    message = f"cannot {call.purpose}: GitHub answered {refusal.status} {_said(refusal)}".rstrip()
    if wait is not None:
        message += f"; the rate limit lasts another {wait:.0f} s, so re-run the job later"
    elif refusal.status == 401:
        message += "; the token is wrong or has expired"
    elif refusal.status in (403, 404) and call.permission:
        message += f"; the job needs `permissions: {call.permission}`"
    return ApiError(message, refusal.status, limited=wait is not None)
