"""The `stoker` command on videos."""

import io
import sys

import av
import pytest

import stoker
from archives import write_files, write_tar
from command_line import run, run_json
from stoker._cli import preview
from videos import encode, numbers_in


@pytest.fixture(scope="module")
def video():
    return encode("h264.mp4", 16)


@pytest.fixture
def folder(tmp_path, video):
    write_files(tmp_path / "videos", {"a/0.mp4": video, "a/0.txt": b"text", "b/1.mp4": video})
    return tmp_path / "videos"


def with_damaged_end(video):
    with av.open(io.BytesIO(video)) as container:
        packet = bytes([each for each in container.demux() if each.is_keyframe][-1])
    return video.replace(packet, packet[:6].ljust(len(packet), b"\0"))


@pytest.mark.parametrize("write", [write_files, write_tar])
def test_check_decodes_every_frame(tmp_path, video, write):
    files = {"0.mp4": video, "1.mp4": with_damaged_end(video), "2.mkv": video[:-100]}
    write(tmp_path / "data.tar", files)
    bad = run_json("check", tmp_path / "data.tar", status=1)["bad"]
    assert [each["index"] for each in bad] == [1, 2]
    assert "damaged" in bad[0]["cause"] and "truncated" in bad[1]["cause"]


def test_check_without_pyav_says_what_it_left_out(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "stoker._video.reader", raising=False)
    (warning,) = run_json("check", folder)["warnings"]
    assert "not decoded" in warning and "pip install av" in warning


def test_preview_shows_four_frames(folder, tmp_path, monkeypatch):
    shown, draw = [], preview.draw_sheet
    monkeypatch.setattr(
        preview, "draw_sheet", lambda tiles, *a, **k: shown.extend(tiles) or draw(tiles, *a, **k)
    )
    assert run("preview", folder, "--transform", "none", "-o", tmp_path / "a.png").status == 0
    assert [numbers_in(tile.pixels.transpose(2, 0, 1)) for tile in shown] == [2, 6, 10, 14] * 2


def test_bench_decodes_clips(folder):
    found = run_json("bench", folder, "--seconds", 0.02, "--size", 8, "--frames", 2, "--no-torch")
    assert (found["fields"], found["transform"]) == (["video", "label"], "train")


def test_pack(folder, tmp_path, video):
    assert run("pack", folder, tmp_path / "shards", "--no-shuffle").status == 0
    data = stoker.open(tmp_path / "shards")
    assert (data.classes, data[0]["txt"], data[1]["video"]) == (["a", "b"], "text", video)
