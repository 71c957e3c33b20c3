"""obstore's stores, made on first use and shared by all the buckets with the same address."""

from __future__ import annotations

import base64
import importlib.util
import os
import re
import threading
from collections import OrderedDict
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from stoker._errors import StorageError
from stoker._remote import aws, azure
from stoker._remote.options import SECONDS, is_true
from stoker._remote.urls import Address

# Each signed URL needs a client of its own, and each client keeps connections open.
_CLIENTS_KEPT = 128
# obstore's limit includes the body and cannot be turned off. `read_timeout` finds stalls instead.
_NO_TIMEOUT = timedelta(days=365)
# An upload gets no reply until a whole part is sent.
_UPLOAD_SECONDS = 600
_PAGE_RETRIES = 5
_CLIENT_OPTIONS = re.compile(
    r"allow_(http|invalid_certificates)|default_(headers|content_type)|http[12]_\w+|pool_\w+"
    r"|proxy_\w+|root_certificate|randomize_addresses|timeout|user_agent"
)
# obstore encodes these as they were written; any other path must be part of the store's URL.
_PLAIN_PATH = re.compile(r"([\w~-][\w.~-]*/)*\.?[\w~-][\w.~-]*", re.ASCII)
_STORES = {"s3": "S3Store", "gs": "GCSStore", "az": "AzureStore", "http": "HTTPStore"}


class Client:
    def __init__(self, address: Address, web_path: str) -> None:
        _require("obstore", *(["boto3"] if address.service == "s3" else []))
        self._address = address
        self._config = dict(address.options)
        self._seconds = {name: self._config.pop(name, usual) for name, usual in SECONDS.items()}
        self._client_options = {
            name: self._config.pop(name)
            for name in address.options
            if _CLIENT_OPTIONS.fullmatch(name)
        }
        self._target = address.host
        self.retry_seconds: float = self._seconds["retry_timeout"]
        self.credentials = self._configure(web_path)
        self.server = (address.root, self._config.get("endpoint"))
        self.was_accepted = False
        self.was_refused = False  # then the next request looks for credentials again
        self._moving = threading.Lock()
        self._uploads: tuple[Any, Any] | None = None
        self.store = self._make_store(self._seconds["read_timeout"])

    def upload_store(self) -> Any:
        """Kept, with its connections, for as long as `store` is."""
        store, uploads = self.store, self._uploads
        if uploads is None or uploads[0] is not store:
            seconds = max(_UPLOAD_SECONDS, self._seconds["read_timeout"])
            self._uploads = uploads = store, self._make_store(seconds)
        return uploads[1]

    def paging_store(self) -> Any:
        """Repeats a single page, for a listing that we could only begin again."""
        retries = {
            "max_retries": _PAGE_RETRIES,
            "retry_timeout": timedelta(seconds=self.retry_seconds),
        }
        return self._make_store(self._seconds["read_timeout"], retries)

    def move_to_region(self, refused: Any) -> bool:
        """True if there is now a store for another region than the refused one's."""
        with self._moving:
            if self._address.service == "s3" and self.store is refused:
                region = aws.find_region(self._address.host, self._config.get("endpoint"))
                if region and region != self._config["region"]:
                    self._config["region"] = region
                    self.store = self._make_store(self._seconds["read_timeout"])
        return self.store is not refused

    def _configure(self, web_path: str) -> str:
        address = self._address
        if address.service == "s3":
            self._trust(os.environ.get("AWS_CA_BUNDLE"))
            return aws.configure(self._config)
        if address.service == "az":
            return azure.configure(self._config, address.query)
        if address.service == "gs":
            return _configure_google(self._config)
        self._target = address.root + web_path + (address.query and f"?{address.query}")
        if address.login:
            basic = base64.b64encode(unquote(address.login).encode()).decode()
            headers = self._client_options.get("default_headers", {})
            self._client_options["default_headers"] = {"Authorization": f"Basic {basic}", **headers}
        return "the URL's signature may have expired" if address.query else ""

    def _trust(self, bundle: str | None) -> None:
        if bundle and "root_certificate" not in self._client_options:
            try:
                self._client_options["root_certificate"] = Path(bundle).expanduser().read_bytes()
            except OSError as error:
                raise StorageError(f"AWS_CA_BUNDLE cannot be read: {error}") from None

    def _make_store(self, read_seconds: float, retries: dict[str, Any] | None = None) -> Any:
        import obstore.store

        client_options = {
            "timeout": _NO_TIMEOUT,
            "connect_timeout": timedelta(seconds=self._seconds["connect_timeout"]),
            "read_timeout": timedelta(seconds=read_seconds),
            **({"allow_http": True} if self._is_plain_http() else {}),
            **self._client_options,
        }
        make = getattr(obstore.store, _STORES[self._address.service])
        try:
            return make(
                self._target,
                client_options=client_options,
                retry_config=retries or {"max_retries": 0},
                **self._config,
            )
        except Exception as error:
            cause = _describe(error, [*self._config, *self._client_options])
        raise ValueError(f"cannot set up {self._address.root}: {cause}")

    def _is_plain_http(self) -> bool:
        variables = {
            "gs": ("GOOGLE_BASE_URL",),
            "az": ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
        }.get(self._address.service, ())
        places = (*map(self._config.get, ("endpoint", "base_url")), *map(os.environ.get, variables))
        return str(next(filter(None, places), self._target)).startswith("http://")


class _Clients:
    """Those used most recently. One is made at a time, so that threads share a search for
    credentials."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[Address, str], Client] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, address: Address, path: str) -> tuple[Client, str]:
        """The client, and the path to ask it for."""
        in_url = address.service == "http" and not _PLAIN_PATH.fullmatch(path)
        key = (address, path if in_url else "")
        with self._lock:
            client = self._kept.get(key)
            if client is None or client.was_refused:
                client = self._kept[key] = Client(*key)
            self._kept.move_to_end(key)
            if len(self._kept) > _CLIENTS_KEPT:
                self._kept.popitem(last=False)
        return client, "" if in_url else path


clients = _Clients()


def _require(*packages: str) -> None:
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise ModuleNotFoundError(
                f"remote data needs {package}, which Stoker's `cloud` extra installs", name=package
            )


def _configure_google(config: dict[str, Any]) -> str:
    if endpoint := config.pop("endpoint", None):
        config["base_url"] = endpoint.rstrip("/")
    token = config.pop("token", None)
    if token == "anon" or is_true(config.get("skip_signature")):
        config["skip_signature"] = True
        return "the request was anonymous"
    if token and os.path.isfile(token):
        config["application_credentials"] = os.fspath(token)
    elif token:
        config["credential_provider"] = lambda: {"token": token, "expires_at": None}
    if any(name.startswith(("service_account", "application_", "credential_")) for name in config):
        return "the credentials are from storage_options"
    return "the credentials are Google's application defaults"


def _describe(error: Exception, names: list[str]) -> str:
    """obstore's text may quote a value, so only names are taken from it."""
    text = str(error)
    for name in names:
        if re.search(rf"(key:?|argument) ['\"](\w+_)?{re.escape(name)}['\"]", text):
            return f"storage_options[{name!r}] is not a setting of this service"
    if "MissingAccount" in text:
        return "name the account in AZURE_STORAGE_ACCOUNT_NAME or storage_options['account_name']"
    if re.search("OpenCredentials|DecodeCredentials|InvalidKey|MissingKey", text):
        return "its credentials file cannot be read, or is of a kind that obstore does not know"
    return f"a value in storage_options or the environment is not valid ({type(error).__name__})"
