"""`stoker inspect` and `stoker check`."""

import gzip

import numpy as np
import pytest

import coco_files
from archives import labelled, picture, write_files, write_tar
from command_line import run, run_json
from samples import encode, photos, write_shard
from samples import picture as pixels
from stoker._cli import check, examination, stored


def fields_of(document):
    return {field["names"][0]: field for field in document["fields"]}


def test_inspect_counts_what_each_sample_has(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_MEMBERS_AT_ONCE", 4)
    images = [encode(pixels(10 + n, 30 + n), "JPEG" if n else "PNG") for n in range(5)]
    samples = {str(n): {"jpg": image, "cls": b"%d" % (n % 2)} for n, image in enumerate(images)}
    samples["1"]["txt"], samples["4"]["txt"] = b"one", b"four!"
    samples["3"]["jpg"] = images[3] = b"junk"
    write_shard(tmp_path / "0.tar", dict(list(samples.items())[:2]))
    write_shard(tmp_path / "1.tar", dict(list(samples.items())[2:]))
    document = run_json("inspect", tmp_path / "{0..1}.tar")
    assert (document["samples"], document["shards"]) == (5, 2)
    fields = fields_of(document)
    assert [(each["names"], each["samples"]) for each in fields.values()] == [
        (["image", "jpg"], 5),
        (["label", "cls"], 5),
        (["txt"], 2),
    ]
    assert fields["image"]["bytes"]["total"] == sum(map(len, images))
    assert [fields["txt"]["bytes"][name] for name in ("least", "mean", "most")] == [3, 4, 5]
    pictures = fields["image"]["pictures"]
    assert (pictures["formats"], pictures["unreadable"]) == ({"JPEG": 3, "PNG": 1}, 1)
    assert pictures["width"] == {"least": 30, "median": 31, "most": 34}
    assert pictures["exact"]
    assert [(each["label"], each["count"]) for each in document["classes"]["counts"]] == [
        (0, 3),
        (1, 2),
    ]


def test_inspect_reads_only_a_sample_and_says_so(tmp_path, monkeypatch):
    shard = write_tar(tmp_path / "a.tar", labelled(range(40)))
    reads, read = [], stored.Extent.read
    monkeypatch.setattr(stored.Extent, "read", lambda *given: reads.append(1) or read(*given))
    shown = run("inspect", shard, "--sample", 12).out
    assert len(reads) == 2 * 12
    assert "pictures in image (sampled from 12)" in shown
    assert "at least 12 classes, with their samples (sampled from 12)" in shown
    assert "\n40 classes, with their samples (exact)" in run("inspect", shard, "--sample=all").out


def test_inspect_estimates_a_folders_bytes_and_counts_its_classes_exactly(tmp_path):
    files = {f"{'cat' if n < 7 else 'dog'}/{n}.bmp": picture(n, "BMP") for n in range(10)}
    write_files(tmp_path, files | {"empty/notes.txt": b""})
    document = run_json("inspect", tmp_path, "--sample", 3)
    sizes = fields_of(document)["image"]["bytes"]
    assert (sizes["exact"], sizes["total"]) == (False, sum(map(len, files.values())))
    assert document["classes"]["exact"]
    counts = {each["name"]: each["count"] for each in document["classes"]["counts"]}
    assert counts == {"cat": 7, "dog": 3, "empty": 0}
    assert document["ignored"] == {"txt": 1}


def test_inspect_finds_a_header_that_comes_late(tmp_path):
    write_files(tmp_path, {"a.jpg": encode(pixels(8, 9), icc_profile=bytes(100_000))})
    assert fields_of(run_json("inspect", tmp_path))["image"]["pictures"]["width"]["most"] == 9


def test_inspect_counts_cocos_objects(tmp_path):
    classes = run_json("inspect", coco_files.write_coco(tmp_path))["classes"]
    assert classes["unit"] == "objects"
    assert {each["name"]: each["count"] for each in classes["counts"]} == {"café": 2, "dog": 1}


def test_check_lists_every_bad_field_with_its_cause(tmp_path):
    mask = encode(pixels(60, 60, channels=1), "PNG")
    samples = {
        f"{n:03}": {"jpg": photo, "cls": b"1", "seg.png": mask, "json.gz": gzip.compress(b"{}")}
        for n, photo in enumerate(photos(2, 200, 300) * 40)
    }
    samples["001"] |= {"jpg": samples["001"]["jpg"][:-200], "cls": b"one"}
    samples["002"]["seg.png"] = mask[:-40]
    samples["003"]["txt"], samples["070"]["txt"] = b"sound", b"\xff"
    samples["065"]["json.gz"] = gzip.compress(b"{")
    del samples["079"]["jpg"]
    shard = write_shard(tmp_path / "a.tar", samples)
    document = run_json("check", shard, status=1)
    wanted = [
        ("001", "image", "the JPEG's data ends early"),
        ("001", "label", "it does not hold one integer"),
        ("002", "seg.png", "the PNG ends early"),
        ("065", "json.gz", "not valid json"),
        ("070", "txt", "not valid text"),
        ("079", "image", "the sample has no such member"),
    ]
    for found, (key, field, cause) in zip(document["bad"], wanted, strict=True):
        assert found.pop("cause").startswith(cause)
        assert found == {"index": int(key), "key": key, "location": str(shard), "field": field}
    assert (document["checked"], document["bad_samples"]) == (80, 5)
    assert document["storage_failures"] == []
    assert run("check", shard).out.splitlines()[-1] == "80 samples checked: 5 bad"


def test_check_passes_sound_data_of_every_shape(tmp_path):
    pairs = {str(n): {"a.png": picture(n), "b.png": picture(n), "mask.json": b"1"} for n in (0, 1)}
    disjoint = {"0": {"txt": b"a"}, "1": {"json": b"1"}}
    for data in (
        write_shard(tmp_path / "pairs.tar", pairs),
        write_shard(tmp_path / "disjoint.tar", disjoint),
        coco_files.write_coco(tmp_path / "coco"),
    ):
        document = run_json("check", data)
        assert (document["checked"], document["bad"]) == (document["samples"], [])


def test_check_compares_targets_with_their_image(tmp_path):
    files = {f"{folder}/{n}.png": picture(n) for folder in ("images", "masks") for n in (0, 1)}
    write_files(tmp_path, files | {"masks/1.png": encode(pixels(9, 9), "PNG")})
    columns = [f"--column=image={tmp_path}/images", f"--column=mask={tmp_path}/masks"]
    (found,) = run_json("check", *columns, status=1)["bad"]
    assert (found["field"], found["location"]) == ("mask", f"{tmp_path}/masks/1.png")
    shard = write_shard(tmp_path / "a.tar", {"0": {"png": picture(0), "b.json": b"[[3,3,1,1]]"}})
    assert run("check", shard).status == 0
    assert run("check", shard, "--target", "b.json=boxes").status == 1
    assert run("check", shard, "--target", "b.json=boxes:xywh").status == 0


@pytest.mark.parametrize("captions", [False, True])
def test_check_finds_a_bad_picture_of_a_coco_file(tmp_path, captions):
    content = coco_files.document()
    if captions:
        content["annotations"] = [{"id": 1, "image_id": 9, "caption": "a dog"}]
    path = coco_files.write_coco(tmp_path, content)
    (tmp_path / "a.jpg").write_bytes(b"junk")
    (found,) = run_json("check", path, status=1)["bad"]
    assert (found["key"], found["field"]) == ("a.jpg", "image")


def after_opening(monkeypatch, change):
    open_data = check.open_data
    monkeypatch.setattr(check, "open_data", lambda given: (open_data(given), change())[0])


def test_check_tells_lost_storage_from_bad_samples_and_goes_on(tmp_path, monkeypatch):
    lost = write_tar(tmp_path / "0.tar", labelled(range(3)))
    kept = write_tar(tmp_path / "1.tar", labelled(range(3, 6)) | {"5.png": b"junk"})
    after_opening(monkeypatch, lost.unlink)
    document = run_json("check", lost, kept, status=4)
    (failure,) = document["storage_failures"]
    assert failure["location"] == str(lost)
    assert "No such file" in failure["cause"]
    assert [each["key"] for each in document["bad"]] == ["5"]
    assert (document["samples"], document["checked"]) == (6, 3)


def test_check_survives_a_cleared_cache(tmp_path, monkeypatch):
    shard = write_tar(tmp_path / "a.tar.gz", labelled(range(3)), "w:gz")
    after_opening(monkeypatch, lambda: run("cache", "clear"))
    assert run_json("check", shard)["checked"] == 3


def test_check_keeps_no_pictures_and_few_large_values(tmp_path, monkeypatch):
    monkeypatch.setattr(examination, "_MOST_BYTES_A_BATCH", 100_000)
    large = encode(np.zeros((700, 700, 3), np.uint8), "PNG")
    samples = {str(n): {"png": large, "b.png": large, "bin": bytes(50_000)} for n in range(12)}
    batches = []

    def weigh(self, selection, loaded, load):
        batches.append(sum(memoryview(value).nbytes for rows in loaded.rows for value in rows))

    monkeypatch.setattr(examination.Examination, "_judge", weigh)
    assert run_json("check", write_shard(tmp_path / "a.tar", samples))["checked"] == 12
    assert 100_000 <= max(batches) < 110_000


def test_check_lists_a_picture_once_whatever_names_it_has(tmp_path):
    samples = {"a": {"jpg": b"no"}, "b": {"png": picture(1)}, "c": {"png": b"no"}}
    document = run_json("check", write_shard(tmp_path / "a.tar", samples), status=1)
    assert [(each["key"], each["field"]) for each in document["bad"]] == [
        ("a", "image"),
        ("c", "image"),
    ]
    samples = {"a": {"jpg": picture(1)}, "b": {"png": picture(1)}}
    samples["c"] = {"jpg": picture(1), "png": b"no"}
    document = run_json("check", write_shard(tmp_path / "b.tar", samples), status=1)
    assert {each["key"] for each in document["bad"]} == {"c"}


@pytest.mark.parametrize("words", [["--column=a=b", "--column=a=c"], ["--target=a=mask"] * 2])
def test_no_repeated_field_is_dropped(tmp_path, words):
    data = [write_tar(tmp_path / "a.tar", labelled([0]))] * ("target" in words[0])
    assert "more than once" in run_json("check", *data, *words, status=2)["error"]["message"]
