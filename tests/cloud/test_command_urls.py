"""The `stoker` command on URLs."""

import math

import pytest
from cloud_servers import NOWHERE

from archives import labelled, picture, write_tar
from command_line import run, run_json
from stoker._cli import check

pytestmark = pytest.mark.full


def options_of(place, **changes):
    return [f"--storage-option={name}={value}" for name, value in (place.options | changes).items()]


def put_shards(place, tmp_path, *shards):
    for number, members in enumerate(shards):
        place.put(f"{number}.tar", write_tar(tmp_path / "a.tar", members).read_bytes())
    return place.url(f"{{0..{len(shards) - 1}}}.tar")


def test_inspect_check_and_preview_read_urls(remote, tmp_path, monkeypatch):
    # Only the options lead to the server.
    monkeypatch.setenv("AWS_ENDPOINT_URL", NOWHERE)
    shards = labelled(range(3)), labelled(range(3, 5)) | {"4.png": b"junk"}
    data = [put_shards(remote, tmp_path, *shards), *options_of(remote)]
    inspected = run_json("inspect", *data)
    assert inspected["fields"][0]["pictures"]["formats"] == {"PNG": 4}
    assert len(inspected["classes"]["counts"]) == 5
    (found,) = run_json("check", *data, status=1)["bad"]
    assert (found["key"], found["location"]) == ("4", remote.url("1.tar"))
    drawn = run_json("preview", *data, "--size=8", "--output", tmp_path / "sheet.png")
    assert [each["caption"] for each in drawn["samples"]] == list("0123")


@pytest.mark.parametrize("suffix", ["tar", "png"])
def test_check_goes_on_past_lost_and_replaced_objects(s3, tmp_path, monkeypatch, suffix):
    if suffix == "tar":
        put_shards(
            s3, tmp_path, *(labelled(range(start, start + 40)) for start in (0, 40, 80, 120))
        )
    for number in range(4 * (suffix == "png")):
        s3.put(f"{number}.png", picture(number))
    open_data = check.open_data

    def open_and_spoil(arguments):
        data = open_data(arguments)
        run("cache", "clear", "--kind=data")
        s3.delete(f"1.{suffix}")
        s3.put(f"2.{suffix}", bytes(100_000))
        return data

    monkeypatch.setattr(check, "open_data", open_and_spoil)
    document = run_json("check", s3.url(), *options_of(s3), status=4)
    causes = {each["location"]: each["cause"] for each in document["storage_failures"]}
    assert len(causes) == 2
    assert "does not exist" in causes[s3.url(f"1.{suffix}")]
    assert "replaced" in causes[s3.url(f"2.{suffix}")]
    assert (document["checked"], document["bad"]) == (document["samples"] / 2, [])


def test_a_server_that_fails_is_no_bad_sample(s3):
    s3.put("a.png", picture(0))
    s3.proxy.fail(503, math.inf, match=r"GET .*a\.png")
    document = run_json("check", s3.url(), *options_of(s3, retry_timeout=0.05), status=4)
    assert (document["checked"], document["bad"]) == (0, [])
    assert "503" in document["error"]["message"]


def test_refusal_and_absence_have_their_codes_and_show_no_secret(s3, http):
    refused = run("check", s3.url("a.tar"), *options_of(s3, secret_access_key="wrong-secret"))
    assert (refused.status, "access was refused" in refused.err) == (4, True)
    absent = run("inspect", http.url("a.tar?Signature=wrong-secret"), "--json")
    assert (absent.status, http.url("a.tar") in absent.out) == (3, True)
    assert "wrong-secret" not in refused.err + absent.out + absent.err


def test_bench_blames_a_slow_server_for_the_first_epoch_alone(http, tmp_path):
    url = put_shards(http, tmp_path, labelled(range(16)))
    run_json("inspect", url)
    http.proxy.delay = 1
    document = run_json("bench", url, "--seconds=0.1", "--threads=1", "--size=64")
    assert document["first_epoch"]["limit"]["kind"] == "storage"
    assert document["later_epochs"]["limit"]["kind"] != "storage"
    assert "URLs" in document["torch"]["skipped"]
