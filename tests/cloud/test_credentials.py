"""Which credentials and settings are chosen, and that none of them leaks.

Every client here has test credentials or is told to sign nothing, so none looks any further.
"""

import base64
import json
import logging
import math
import sys
import traceback

import pytest
from cloud_servers import ACCESS_KEY, NOWHERE, SECRET_KEY

import stoker
from stoker._remote import RefusedError, azure, locate, shown

pytestmark = pytest.mark.full

WRONG = "wrong-secret-5d1e"
KEYS = "aws_access_key_id = {}\naws_secret_access_key = {}\n"


def read(url, options=None):
    bucket, path = locate(url, options)
    return bytes(bucket.stat(path).read(0, 100))


def failure(url, options=None, kind=stoker.StorageError):
    """Everything that a traceback could show, with the exceptions that it would hide."""
    with pytest.raises(kind) as caught:
        read(url, options)
    assert caught.value.__cause__ is None and caught.value.__context__ is None
    return "".join(traceback.format_exception_only(caught.value)) + repr(caught.value)


def signed(proxy):
    return proxy.log[-1].headers.get("authorization", "")


@pytest.fixture
def url(s3):
    return s3.put("a", b"data")


@pytest.fixture
def profiles(s3, tmp_path, monkeypatch):
    """Leaves the keys and the endpoint to a file of profiles."""
    path = tmp_path / "config"
    endpoint = f"endpoint_url = {s3.proxy.endpoint}\n"
    path.write_text(
        f"[default]\n{endpoint}{KEYS.format('default-key', WRONG)}"
        f"[profile lab]\n{endpoint}region = eu-north-1\n{KEYS.format(ACCESS_KEY, SECRET_KEY)}"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(path))
    for name in "ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "DEFAULT_REGION":
        monkeypatch.delenv(f"AWS_{name}")
    return path


def test_the_environment(url, proxy, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "ap-south-1")
    assert read(url) == b"data"
    assert f"Credential={ACCESS_KEY}/" in signed(proxy) and "/ap-south-1/s3/" in signed(proxy)


def test_profiles(url, proxy, profiles, monkeypatch):
    message = failure(url, kind=RefusedError)
    assert url in message and "InvalidAccessKeyId" in message and "profile 'default'" in message
    assert read(url, {"profile": "lab"}) == b"data" and "/eu-north-1/s3/" in signed(proxy)
    assert "(typo) could not be found" in failure(url, {"profile": "typo"})
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert read(url) == b"data"


def test_keys_replaced_in_their_file_are_picked_up(url, proxy, profiles):
    bucket, path = locate(url, {"profile": "lab"})
    found = bucket.stat(path)
    profiles.write_text(profiles.read_text().replace("eu-north-1", "eu-west-3"))
    proxy.fail(400, body=b"<Error><Code>ExpiredToken</Code></Error>")
    assert found.read(0, 4) == b"data" and "/eu-west-3/" in signed(proxy)


def test_credentials_from_a_process(url, proxy, profiles, tmp_path):
    keys = tmp_path / "keys.json"
    with profiles.open("a") as file:
        file.write(
            f"[profile tool]\nendpoint_url={proxy.endpoint}\ncredential_process=cat {keys}\n"
        )
    assert "CredentialRetrievalError" in failure(url, {"profile": "tool"}, RefusedError)
    keys.write_text(WRONG)
    message = failure(url, {"profile": "tool"}, RefusedError)
    assert url in message and WRONG not in message
    keys.write_text(
        json.dumps({"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY})
    )
    assert read(url, {"profile": "tool"}) == b"data"


def test_options_outrank_the_environment(s3, url, monkeypatch):
    for name in "ENDPOINT_URL", "ENDPOINT_URL_S3":
        monkeypatch.setenv(f"AWS_{name}", NOWHERE)
    for name in "SECRET_ACCESS_KEY", "SESSION_TOKEN":
        monkeypatch.setenv(f"AWS_{name}", WRONG)
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    assert read(url, s3.options) == b"data"
    endpoint = {"endpoint_url": s3.proxy.endpoint}
    assert read(url, {"key": ACCESS_KEY, "secret": SECRET_KEY, "client_kwargs": endpoint})


def test_public_buckets(s3, url, proxy, monkeypatch):
    assert "anonymous" in failure(url, {"anon": True}, RefusedError)
    # Stands in for the search, which would end at a metadata service.
    monkeypatch.setattr("boto3.Session.get_credentials", lambda session: None)
    assert "no AWS credentials were found" in failure(url, kind=RefusedError)
    s3.make_public()
    assert read(url) == read(url, {"anon": True}) == b"data"
    assert not any("authorization" in each.headers for each in proxy.log)


def test_a_bucket_in_another_region(url, proxy):
    proxy.fail(301, 2, headers={"x-amz-bucket-region": "sa-east-1"})
    assert read(url) == b"data" and "/sa-east-1/s3/" in signed(proxy)
    proxy.fail(301, math.inf)
    assert "another region" in failure(url)


def test_signed_urls(s3, url, proxy):
    import boto3
    from botocore.config import Config

    session = boto3.Session(ACCESS_KEY, SECRET_KEY)
    signer = session.client(
        "s3", endpoint_url=proxy.endpoint, config=Config(signature_version="v4")
    )

    def sign(name, seconds):
        return signer.generate_presigned_url(
            "get_object", {"Bucket": s3.name, "Key": name}, seconds
        )

    s3.put("a b+c=d", b"odd")
    assert read(sign("a b+c=d", 600)) == b"odd"
    first, second = (
        bucket.stat(path) for bucket, path in map(locate, [sign("a", 600), sign("a", 9)])
    )
    assert first.read(0, 4) == b"data"
    assert (first.url, first.version) == (second.url, second.version)
    assert "X-Amz" not in f"{first!r} {first.bucket.address!r}"
    message = failure(sign("a", 600) + "0", kind=RefusedError)
    assert f"{proxy.endpoint}/{s3.name}/a: access was refused" in message and "X-Amz" not in message


def test_a_query_that_selects_the_object_is_part_of_its_version(http):
    url = http.put("download", b"data")
    located = (locate(f"{url}?id={number}") for number in (1, 2))
    first, second = (bucket.stat(path) for bucket, path in located)
    assert first.version != second.version and second.read(0, 4) == b"data"


def test_logins_and_headers_for_web_servers(http, proxy):
    url = http.put("a", b"data")
    assert read(url.replace("://", "://me:p%40ss@")) == b"data"
    assert signed(proxy) == "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert read(url, {"headers": {"Authorization": "Bearer t"}}) and signed(proxy) == "Bearer t"


def test_google_tokens(http, proxy, monkeypatch):
    http.put("a", b"data")
    monkeypatch.setenv("GOOGLE_BASE_URL", proxy.endpoint)
    url = f"gs://{http.name}/a"
    assert read(url) == b"data" and signed(proxy) == "Bearer test-token"
    assert read(url, {"token": "given"}) == b"data" and signed(proxy) == "Bearer given"


def test_azure_credentials(http, proxy, monkeypatch):
    """nginx serves the reads, and the proxy shows how they were signed."""
    http.put("a", b"data")
    url = f"az://{http.name}/a"
    options = {"account_name": "lab", "endpoint": proxy.endpoint}
    assert read(url, options) == b"data" and signed(proxy).startswith("SharedKey lab:")
    for arguments in (url, {**options, "sas_token": "sv=1&sig=s"}), (f"{url}?sv=1&sig=s", options):
        assert read(*arguments) == b"data"
        assert proxy.log[-1].target.endswith("?sv=1&sig=s") and not signed(proxy)
    connection = f"AccountName=other;AccountKey=a2V5eQ==;BlobEndpoint={proxy.endpoint}"
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
    assert read(url) == b"data" and signed(proxy).startswith("SharedKey other:")


def test_only_a_login_for_storage_outranks_az_login(tmp_path, monkeypatch):
    """Makes no client."""
    (tmp_path / "azureProfile.json").touch()
    monkeypatch.setattr("shutil.which", str)
    monkeypatch.setenv("AZURE_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", WRONG)
    for name in "AZURE_MSI_ENDPOINT", "AZURE_STORAGE_ACCOUNT_KEY":
        assert "az login" not in azure.configure({}, "")
        monkeypatch.delenv(name)
    assert "az login" in azure.configure({}, "")


@pytest.mark.parametrize("kind", [400, 401, 404, 503, "drop", "stall", "no range"])
def test_no_failure_shows_a_secret(http, proxy, caplog, kind):
    caplog.set_level(logging.DEBUG)
    plain = http.put("a", b"data")
    url = plain.replace("://", f"://me:{WRONG}@") + f"?token={WRONG}"
    proxy.fail(kind, math.inf, body=f"<Error>{WRONG}</Error>".encode())
    message = failure(url, {"retry_timeout": 0.01, "read_timeout": 0.05 if kind == "stall" else 60})
    assert plain in message and WRONG not in message + caplog.text + repr(locate(url))


def test_refused_keys_are_not_shown(s3, url, caplog):
    caplog.set_level(logging.DEBUG)
    options = {**s3.options, "secret_access_key": WRONG}
    message = failure(url, options, RefusedError)
    assert url in message and "SignatureDoesNotMatch" in message and "storage_options" in message
    assert WRONG not in message + caplog.text + repr(locate(url, options))


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        (f"s3://key:{WRONG}/x@bucket/a", {}, "s3://bucket/a has credentials in it"),
        (f"s3://bucket/a?X-Amz-Signature={WRONG}", {}, "only works in an https"),
        (f"ftp://me:{WRONG}@127.0.0.1/a", {}, "ftp:// URLs are not supported"),
        (f"http://me:{WRONG}/x@127.0.0.1/a", {}, "valid bucket or host"),
        ("s3://bucket/a", {"secrte": WRONG}, "['secrte'] is not a setting"),
        (f"{NOWHERE}/a", {"secret": WRONG}, "['secret_access_key'] is not a setting"),
        ("s3://bucket/a", {"secret": WRONG}, "needs both"),
        ("s3://bucket/a", {"request_payer": WRONG}, "is not valid"),
        ("s3://bucket/a", {"read_timeout": WRONG}, "positive number of seconds"),
        ("az://container/a", {}, "name the account"),
        ("gs://bucket/a", {"service_account_key": WRONG}, "credentials file cannot be read"),
    ],
)
def test_bad_settings(url, options, message):
    text = failure(url, options, ValueError)
    assert message in text and WRONG not in text + shown(url)


def test_settings_that_fail_only_in_a_request(s3, url, tmp_path, monkeypatch):
    assert "line break" in failure(url, {**s3.options, "token": f"{WRONG}\n"})
    assert "lacks http://" in failure(url, {"endpoint": s3.proxy.endpoint.removeprefix("http://")})
    options = {"account_name": "lab", "account_key": f"{WRONG}!", "retry_timeout": 0.01}
    message = failure("az://container/a", options, RefusedError)
    assert "malformed" in message and WRONG not in message
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "absent"))
    with pytest.raises(stoker.StorageError, match=f"{url}: AWS_CA_BUNDLE cannot be read"):
        read(url)


def test_a_server_that_is_not_there():
    assert "connection was refused" in failure(f"{NOWHERE}/a", {"retry_timeout": 0.01})


@pytest.mark.parametrize("package", ["obstore", "boto3"])
def test_a_missing_extra_says_what_to_install(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    assert f"{package}, which Stoker's `cloud` extra" in failure("s3://absent/a", kind=ImportError)
