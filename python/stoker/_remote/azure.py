"""Credentials for Azure. obstore reads its variables itself, except the connection string."""

from __future__ import annotations

import os
import re
import shutil
from typing import Any

from stoker._remote.options import is_true

# From an option's name to its name in a provider's reply.
_SECRETS = {"account_key": "access_key", "sas_key": "sas_token", "token": "token"}
_OTHER_LOGINS = (
    "credential_provider",
    "client_id",
    "msi_endpoint",
    "use_azure_cli",
    "use_emulator",
)
_CONNECTION = {
    "accountname": "account_name",
    "accountkey": "account_key",
    "sharedaccesssignature": "sas_key",
    "blobendpoint": "endpoint",
}
_LOGIN_VARIABLE = re.compile(
    r"AZURE_(STORAGE_)?((ACCOUNT|ACCESS|MASTER|SAS)_KEY|(SAS_)?TOKEN|CLIENT_ID"
    r"|FEDERATED_TOKEN_FILE|(MSI|IDENTITY)_ENDPOINT|USE_EMULATOR)"
)


def configure(config: dict[str, Any], query: str) -> str:
    """Turns options into AzureStore's arguments. Returns where the credentials are from."""
    if query:
        config.setdefault("sas_key", query)
    given = any(name in config for name in (*_SECRETS, *_OTHER_LOGINS, "connection_string"))
    _apply_connection_string(config, given)
    secrets = [(name, config.pop(name)) for name in _SECRETS if name in config]
    if secrets:
        # As a provider, since a key in the environment would outrank a signature given here.
        name, secret = secrets[0]
        config["credential_provider"] = lambda: {_SECRETS[name]: secret, "expires_at": None}
    if is_true(config.get("skip_signature")):
        return "the request was anonymous"
    if given:
        return "the credentials are from storage_options or the URL"
    if not secrets and _has_only_a_command_line_login():
        config["use_azure_cli"] = True
        return "the credentials are from `az login`"
    return "the credentials are Azure's usual ones"


def _apply_connection_string(config: dict[str, Any], has_credentials: bool) -> None:
    text = config.pop("connection_string", None)
    usual = text is None
    text = text or os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "")
    parts = {key.lower(): value for key, _, value in (p.partition("=") for p in text.split(";"))}
    account = parts.get("accountname")
    if usual and config.get("account_name", account) != account:
        return
    if account and "endpointsuffix" in parts:
        parts.setdefault("blobendpoint", f"https://{account}.blob.{parts['endpointsuffix']}")
    for key, name in _CONNECTION.items():
        if key in parts and not (usual and has_credentials and name in _SECRETS):
            config.setdefault(name, parts[key])


def _has_only_a_command_line_login() -> bool:
    if any(map(_LOGIN_VARIABLE.fullmatch, os.environ)):
        return False
    folder = os.environ.get("AZURE_CONFIG_DIR") or os.path.expanduser("~/.azure")
    return bool(shutil.which("az")) and os.path.exists(os.path.join(folder, "azureProfile.json"))
