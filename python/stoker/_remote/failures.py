"""From obstore's exceptions to ours.

Theirs quote the signed URL and the server's reply, which may echo credentials. So ours never chain
to them, and take from their text only what a fixed pattern has picked out.
"""

from __future__ import annotations

import re
from http import HTTPStatus
from typing import NamedTuple

from stoker._errors import StorageError


class MissingError(StorageError, FileNotFoundError):
    """The object, or its bucket, does not exist."""


class RefusedError(StorageError, PermissionError):
    """The credentials, or the lack of them, were refused."""


class ChangedError(StorageError):
    """The object is no longer the version that was opened."""


class StoppedError(StorageError):
    """The request was given up, because its owner or the interpreter is closing."""


class Failure(NamedTuple):
    cause: str
    kind: type[StorageError] = StorageError
    passing: bool = False
    unreached: bool = False  # a wrong setting would fail like this too


CHANGED = "it was replaced after it was opened; open the data again"
FORKED = (
    "this process was forked from one that had used obstore, which cannot work after that; start "
    "processes with 'spawn' or 'forkserver', or open remote data only after the fork"
)
WRONG_REGION = Failure("the bucket is in another region; name it as storage_options['region']")

_STATUS = re.compile(r"status code: (\d{3})|status: (\d{3})")
_CODE = re.compile(r"<Code>([A-Za-z.]{1,64})</Code>")
# S3 and Azure delete in batches, and report a key's failure inside a successful reply.
_REFUSED_DELETE = re.compile(r'DeleteFailed \{.*\bcode: "(AccessDenied|401|403)"', re.DOTALL)
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_REFUSING_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_REFUSING_CODES = (
    "AccessDenied",
    "ExpiredToken",
    "InvalidToken",
    "InvalidTokenId",
    "TokenRefreshRequired",
)
_REGION_CODES = ("AuthorizationHeaderMalformed", "IllegalLocationConstraintException")

_TOKEN_REQUEST = r"TokenRequest|token request|AzureCli"
_NO_TOKEN = Failure(
    "no credentials could be obtained; for public data, pass storage_options={'anon': True}",
    RefusedError,
    passing=True,
    unreached=True,
)
NO_RANGES = Failure("the server ignores Range requests; download the data, or serve it elsewhere")
_BY_TYPE = {
    "RustPanic": Failure(
        "obstore cannot make a request of these settings; look for a line break in a key, a token "
        "or the region, and for an endpoint that has a space or lacks http:// or https://"
    ),
    "UnauthenticatedError": _NO_TOKEN._replace(
        cause="the credentials are malformed, or could not be renewed"
    ),
}
_BY_TEXT = {
    r"redirect without LOCATION": WRONG_REGION,
    r"RangeNotSupported|NotPartial|NoContentRange": NO_RANGES,
    r"UnexpectedRange": Failure("the server sent another range than was asked for"),
    r"MissingContentLength": Failure("the server does not say how long it is"),
    r"EmptySegment|BadSegment|Could not parse path": Failure(
        "a name has an empty part, '.', '..' or a control character, which obstore cannot address"
    ),
    _TOKEN_REQUEST: _NO_TOKEN,
    r"InvalidCertificate": Failure(
        "its TLS certificate is not trusted; name its authority's file in SSL_CERT_FILE"
    ),
    r"InvalidContentType|InvalidMessage": Failure("the server does not speak TLS; try http://"),
    r"BadScheme": Failure("it leads from https:// to http://, which is refused"),
    r"TooManyRedirects": Failure("the server redirects without end"),
    r"dns error": Failure("the host's name was not found", passing=True, unreached=True),
    r"ConnectionRefused": Failure("the connection was refused", passing=True, unreached=True),
    r"kind: Connect\b": Failure("no connection could be made", passing=True, unreached=True),
    r"TimedOut|kind: Timeout": Failure("the server stopped answering", passing=True),
    r"HttpError|reqwest::Error|hyper::Error": Failure("the connection broke", passing=True),
    r"Invalid\w*Response": Failure("the server's reply is not understood", passing=True),
}


def explain(error: Exception) -> Failure:
    text = str(error)
    if refused := _REFUSED_DELETE.search(text):
        return Failure(f"access was refused ({refused[1]})", RefusedError)
    if status := _status(text):
        if re.search(_TOKEN_REQUEST, text) and status < HTTPStatus.INTERNAL_SERVER_ERROR:
            return _NO_TOKEN
        code = _CODE.search(text)
        return _by_status(status, code[1] if code else "")
    for pattern, failure in _BY_TEXT.items():
        if re.search(pattern, text):
            return failure
    if type(error).__name__ in _BY_TYPE:
        return _BY_TYPE[type(error).__name__]
    if isinstance(error, EOFError):
        return Failure("the reply ended early", passing=True)
    cause = f"the request failed with {type(error).__name__}"
    return Failure(cause, passing=not isinstance(error, ValueError | TypeError), unreached=True)


def is_past_the_end(error: Exception) -> bool:
    return _status(str(error)) == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE


def ignores_range(error: Exception) -> bool:
    return explain(error) == NO_RANGES


def _status(text: str) -> int | None:
    found = _STATUS.search(text)
    return int(found[1] or found[2]) if found else None


def _by_status(status: int, code: str) -> Failure:
    reply = f"HTTP {status} {code}".strip()
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return Failure(f"it does not exist ({reply})", MissingError)
    if status in _REFUSING_STATUSES or code in _REFUSING_CODES:
        return Failure(f"access was refused ({reply})", RefusedError)
    if code in _REGION_CODES:
        return WRONG_REGION
    passing = (
        status >= HTTPStatus.INTERNAL_SERVER_ERROR
        or status in _PASSING_STATUSES
        or code == "RequestTimeout"
    )
    return Failure(f"the server answered {reply}", passing=passing)
