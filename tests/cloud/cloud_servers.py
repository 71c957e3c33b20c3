"""MinIO and nginx on loopback, for the tests and the benchmarks."""

import atexit
import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

ACCESS_KEY = "stoker-test-key"
SECRET_KEY = "stoker-test-secret-7f3a9c"
START_SECONDS = 120
REPOSITORY = Path(__file__).resolve().parents[2]

NGINX_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    sendfile on;
    keepalive_requests 1000000;
    keepalive_timeout 1h;
    client_body_temp_path scratch;
    proxy_temp_path scratch;
    fastcgi_temp_path scratch;
    uwsgi_temp_path scratch;
    scgi_temp_path scratch;
    server {{ listen 127.0.0.1:{port}; root "{root}"; }}
}}
"""


# Bound but never listening, so it refuses every connection and no other program can take it.
_CLOSED = socket.socket()
_CLOSED.bind(("127.0.0.1", 0))
atexit.register(_CLOSED.close)
NOWHERE = f"http://127.0.0.1:{_CLOSED.getsockname()[1]}"


def program(name):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = Path(os.environ.get("ENVIRONMENTS") or cache / "stoker-dev") / "servers"
    if not (prefix / "bin" / name).exists():
        subprocess.run([REPOSITORY / "scripts" / "test-servers.sh", prefix], check=True)
    return prefix / "bin" / name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def s3_options(endpoint):
    return {
        "endpoint": endpoint,
        "access_key_id": ACCESS_KEY,
        "secret_access_key": SECRET_KEY,
        "region": "us-east-1",
    }


def s3_environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def loopback_environment():
    """Gives every client credentials, and a closed port until it is told of another.

    A client that loses its credentials finds that port in place of its metadata service too."""
    return {
        **s3_environment(NOWHERE),
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "GOOGLE_BASE_URL": NOWHERE,
        "GOOGLE_BEARER_TOKEN": "test-token",
        "AZURE_STORAGE_ENDPOINT": NOWHERE,
        "AZURE_STORAGE_ACCOUNT_KEY": "dGVzdC1rZXk=",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": NOWHERE,
        "AWS_METADATA_ENDPOINT": NOWHERE,
        "AZURE_MSI_ENDPOINT": NOWHERE,
        **{f"GCE_METADATA_{n}": NOWHERE.removeprefix("http://") for n in ("HOST", "ROOT", "IP")},
    }


def hide_real_clouds():
    """From here on, this process and its children know of no other store and no other keys."""
    prefixes = ("AWS_", "GOOGLE_", "AZURE_", "GCE_", "IDENTITY_", "LIGHTNING_")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        del os.environ[name]
    # A developer's proxy stays, since installing the servers may need it.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
    os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), f"{direct},127.0.0.1"))
    os.environ.update(loopback_environment())


class Server:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _start(self, command, environment, health):
        log = self.folder / "log"
        with log.open("wb") as output:
            # setpriv ends the server with its parent, even if that is killed.
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **environment},
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._answers(health):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def _answers(self, path):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=START_SECONDS)
        try:
            with suppress(OSError):
                connection.request("GET", path)
                return connection.getresponse().status < 500
            return False
        finally:
            connection.close()


class Minio(Server):
    """`client` is boto3's, and goes straight to the server."""

    def __init__(self, folder):
        import boto3

        super().__init__(folder)
        address = f"127.0.0.1:{self.port}"
        environment = {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            "GOGC": "400",
            "MINIO_API_ODIRECT": "off",
            # Without this it takes memory for thousands of requests as it starts.
            "MINIO_CI_CD": "on",
            "MINIO_API_REQUESTS_MAX": "1024",
        }
        command = [
            program("minio"),
            "server",
            "--quiet",
            "--address",
            address,
            self.folder / "data",
        ]
        self._start(command, environment, "/minio/health/cluster")
        self.client = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="us-east-1").client(
            "s3", endpoint_url=self.endpoint
        )

    def make_public(self, bucket, *more_actions):
        statement = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": ["s3:GetObject", "s3:ListBucket", *more_actions],
            "Resource": [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"],
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self.client.put_bucket_policy(Bucket=bucket, Policy=policy)


class Nginx(Server):
    def __init__(self, folder, root):
        super().__init__(folder)
        self.root = Path(root)
        configuration = self.folder / "nginx.conf"
        configuration.write_text(NGINX_CONFIGURATION.format(port=self.port, root=root))
        command = [program("nginx"), "-p", self.folder, "-e", "stderr", "-c", configuration]
        self._start(command, {}, "/")
