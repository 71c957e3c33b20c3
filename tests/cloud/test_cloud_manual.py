"""The samples of docs/cloud.md, with each of its addresses leading to a server of the tests."""

import pytest
from cloud_servers import ACCESS_KEY, SECRET_KEY

import manual
from samples import labelled_shard, photos

pytestmark = pytest.mark.full


def test_the_samples(s3, http, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shards").mkdir()
    shard = labelled_shard(tmp_path / "shards/0.tar", photos(4)).read_bytes()
    for name in ("train/0.tar", "web/00000.tar", "web/00001.tar"):
        s3.put(name, shard)
    s3.make_public()
    for number in range(147):
        http.put(f"{number:03}.tar", shard)
    keys = f"aws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}"
    (tmp_path / "credentials").write_text(f"[research]\n{keys}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("GOOGLE_BASE_URL", s3.proxy.endpoint)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    replacing = {
        **dict.fromkeys(("s3://bucket/", "s3://lab/"), s3.url()),
        "gs://public-bucket/": s3.url(scheme="gs"),
        "https://example.org/": http.url(),
        "41407": "00001",
    }
    manual.run_page("docs/cloud.md", {"token": "Bearer test"}, replacing)
    assert s3.get("train/_stoker/index") == (tmp_path / "shards/_stoker/index").read_bytes()
