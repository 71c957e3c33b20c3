"""Takes URLs apart, so that their secrets stay out of everything that is shown or stored."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

SERVICES = {
    "s3": "s3",
    "s3a": "s3",
    "gs": "gs",
    "gcs": "gs",
    "az": "az",
    "http": "http",
    "https": "http",
}

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_WEB = re.compile(
    r"(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)/?(?P<path>[^?#]*)\??(?P<query>[^#]*).*", re.DOTALL
)
# A key may hold "?" and "#", and "?" is a wildcard, so only a signature makes a query.
_KEYED = re.compile(
    r"(?:(?P<login>[^/]*:.*?)@)?(?P<host>[^/?]*)/?(?P<path>.*?)"
    r"(?:\?(?P<query>(?:[^?]*&)?(?:sig|[\w-]*signature)=.*))?",
    re.DOTALL | re.IGNORECASE,
)
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d+)?")
# What S3, GCS, CloudFront and Azure add to a URL when they sign it.
_SIGNING = re.compile(
    r"x-(amz|goog)-.*|signature|expires|awsaccesskeyid|googleaccessid|key-pair-id|policy"
    r"|sig|s[eiprstv]|spr|sip|srt|sdd|sk(oid|tid|[tesv])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Address:
    """A bucket, a container or a web server, and what gives access to it."""

    scheme: str
    host: str
    login: str = field(default="", repr=False)
    query: str = field(default="", repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    # A digest of the variables that choose credentials, so that a change to them gets a new client.
    environment: str = field(default="", repr=False)

    @property
    def service(self) -> str:
        return SERVICES[self.scheme]

    @property
    def root(self) -> str:
        return f"{self.scheme}://{self.host}/"

    def selection(self) -> str:
        """Tells `?id=1` from `?id=2`, which are shown alike. A new signature leaves it as it is."""
        parts = (part for part in self.query.split("&") if part)
        chosen = [part for part in parts if not _SIGNING.fullmatch(part.partition("=")[0])]
        if not chosen:
            return ""
        return "#" + hashlib.blake2b("&".join(chosen).encode(), digest_size=8).hexdigest()


def is_url(text: object) -> bool:
    """True for every scheme, so that an unknown one is refused rather than taken for a path."""
    return isinstance(text, str) and _SCHEME.match(text) is not None


def shown(text: str) -> str:
    """Without a password or a query. Text that is no URL comes back as it is."""
    if not is_url(text):
        return text
    scheme, parts = _split(text)
    if not _HOST.fullmatch(parts["host"]):
        return f"{scheme}://..."
    return f"{scheme}://{parts['host']}/{parts['path']}"


def is_within(url: str, folder: str) -> bool:
    """Both are as they are shown, and may name one service by different schemes."""
    (scheme, _, path), (other, _, top) = url.partition("://"), folder.partition("://")
    return SERVICES.get(scheme) == SERVICES[other] and f"{path}/".startswith(f"{top.rstrip('/')}/")


def parse(url: str, options: Mapping[str, Any]) -> tuple[Address, str]:
    """A web server's path stays percent-encoded as it was written; a key is never encoded."""
    scheme, parts = _split(url)
    if scheme == "hf":
        raise ValueError(
            "hf:// URLs are not supported; fetch the files with `hf download NAME --repo-type "
            "dataset --local-dir FOLDER` and open those, or open what datasets.load_dataset gives"
        )
    if scheme not in SERVICES:
        raise ValueError(
            f"{scheme}:// URLs are not supported; use s3://, gs://, az://, https:// or a local path"
        )
    if not _HOST.fullmatch(parts["host"]):
        raise ValueError(f"a URL needs a valid bucket or host after {scheme}://")
    address = Address(
        scheme, parts["host"], parts["login"], parts["query"], options, _environment()
    )
    if address.service != "http" and address.login:
        raise ValueError(f"{shown(url)} has credentials in it; pass them in storage_options=")
    if address.service in ("s3", "gs") and address.query:
        raise ValueError(f"{shown(url)} has a signature, which only works in an https:// URL")
    return address, parts["path"]


def _split(url: str) -> tuple[str, dict[str, str]]:
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    match = (_WEB if SERVICES.get(scheme, "http") == "http" else _KEYED).fullmatch(rest)
    assert match, "every part is optional"
    return scheme, match.groupdict("")


def _environment() -> str:
    names = sorted(name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_")))
    return hashlib.blake2b(ascii([(name, os.environ[name]) for name in names]).encode()).hexdigest()
