"""Credentials, region and endpoint for S3, found as the AWS tools find them."""

from __future__ import annotations

import os
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import timedelta
from http.client import HTTPException
from typing import Any

from stoker._remote.failures import RefusedError
from stoker._remote.options import is_true

# boto3 hands out credentials with as little as ten minutes left; obstore would keep them thirty.
_CREDENTIALS_KEPT = timedelta(minutes=9)
_REGION_SECONDS = 10


def configure(config: dict[str, Any]) -> str:
    """Turns options into S3Store's arguments. Returns where the credentials are from."""
    from boto3 import Session
    from botocore.session import get_session

    core = get_session()
    profile = config.pop("profile", None)
    if given := _given_keys(config):
        config["credential_provider"] = given
    try:
        session = Session(botocore_session=core, profile_name=profile)
        config.setdefault(
            "region", os.environ.get("AWS_REGION") or session.region_name or "us-east-1"
        )
        if endpoint := config.get("endpoint") or _usual_endpoint(core):
            # obstore lets the environment's second name outrank an argument of the first.
            config["endpoint"] = config["aws_endpoint_url_s3"] = endpoint.rstrip("/")
        return _choose_credentials(config, session, profile)
    except Exception as error:
        cause = _describe(error)
    raise RefusedError(f"the AWS credentials could not be loaded: {cause}")


def find_region(bucket: str, endpoint: str | None) -> str | None:
    """S3 names a bucket's region in every reply, even a refusal; obstore does not pass it on."""
    url = f"{endpoint or 'https://s3.amazonaws.com'}/{bucket}"
    try:
        reply = urllib.request.urlopen(
            urllib.request.Request(url, method="HEAD"), timeout=_REGION_SECONDS
        )
    except urllib.error.HTTPError as refusal:
        reply = refusal
    except (OSError, HTTPException):
        return None
    with reply:
        region: str | None = reply.headers.get("x-amz-bucket-region")
    return region


def _usual_endpoint(core: Any) -> str | None:
    from botocore.configprovider import ConfiguredEndpointProvider

    if core.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    configured = ConfiguredEndpointProvider(core.full_config, core.get_scoped_config(), "s3")
    return configured.provide() or os.environ.get("AWS_ENDPOINT")


def _choose_credentials(config: dict[str, Any], session: Any, profile: str | None) -> str:
    """Always a provider or no signature, so that obstore never searches by rules of its own."""
    from obstore.auth.boto3 import Boto3CredentialProvider

    given_here = "credential_provider" in config or profile
    usually_unsigned = not given_here and os.environ.get("AWS_SKIP_SIGNATURE")
    config["skip_signature"] = is_true(config.get("skip_signature", usually_unsigned))
    if config["skip_signature"]:
        return "the request was anonymous"
    if "credential_provider" in config:
        return "the credentials are from storage_options"
    credentials = session.get_credentials()
    if credentials is None:
        config["skip_signature"] = True
        return "no AWS credentials were found, so the request was anonymous"
    provider = Boto3CredentialProvider(session, ttl=_CREDENTIALS_KEPT)
    provider.config = {}
    provider()  # A login that has expired fails here, where its cause is known.
    config["credential_provider"] = provider
    if credentials.method == "env":
        return "the credentials are from AWS_ACCESS_KEY_ID"
    return f"the credentials are from the profile {session.profile_name!r} ({credentials.method})"


def _given_keys(config: dict[str, Any]) -> Callable[[], dict[str, Any]] | None:
    """As a provider, since obstore would join plain keys with the environment's session token."""
    keys = {
        name: config.pop(name, None) for name in ("access_key_id", "secret_access_key", "token")
    }
    if not any(keys.values()):
        return None
    if not keys["access_key_id"] or not keys["secret_access_key"]:
        raise ValueError("storage_options needs both 'access_key_id' and 'secret_access_key'")
    return lambda: {**keys, "expires_at": None}


def _describe(error: Exception) -> str:
    """Some of botocore's messages quote a file's line or a program's output."""
    name = type(error).__name__
    if name in ("ProfileNotFound", "PartialCredentialsError", "ConfigParseError"):
        return str(error)
    return f"{name}; run `aws sso login`" if "SSO" in name or "Token" in name else name
