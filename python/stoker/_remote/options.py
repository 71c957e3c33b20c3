"""`storage_options`: obstore's names, the commonest of fsspec's, and how long to keep trying."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

SECONDS = {"connect_timeout": 10.0, "read_timeout": 20.0, "retry_timeout": 300.0}

_OTHER_NAMES = {
    "anon": "skip_signature",
    "anonymous": "skip_signature",
    "endpoint_url": "endpoint",
    "endpoint_url_s3": "endpoint",
    "base_url": "endpoint",
    "headers": "default_headers",
    "key": "access_key_id",
    "secret": "secret_access_key",
    "session_token": "token",
    "bearer_token": "token",
    "profile_name": "profile",
    "region_name": "region",
    "requester_pays": "request_payer",
    "sas_token": "sas_key",
}
_PREFIXES = ("aws_", "google_", "azure_storage_", "azure_")
_GROUPS = ("client_kwargs", "client_options", "config")


def normalise(storage_options: Mapping[str, Any] | None) -> dict[str, Any]:
    """One name for each setting. No message shows a value, which may be a secret."""
    if storage_options is None:
        return {}
    if not isinstance(storage_options, Mapping):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    options = {}
    for written, value in storage_options.items():
        name = str(written).lower()
        for prefix in _PREFIXES:
            name = name.removeprefix(prefix)
        name = _OTHER_NAMES.get(name, name)
        if value is None:
            continue
        if name in _GROUPS:
            options.update(normalise(value))
        else:
            options[name] = _seconds(name, value) if name in SECONDS else value
    return options


def is_true(value: object) -> bool:
    return str(value).lower() in ("1", "true", "on", "yes", "y")


def _seconds(name: str, value: object) -> float:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float) or not 0 < seconds < float("inf"):
        raise ValueError(f"storage_options[{name!r}] must be a positive number of seconds")
    return float(seconds)
