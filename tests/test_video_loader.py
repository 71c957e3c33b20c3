"""Clips in a loader: sources, transforms, order and failures."""

import functools
import gc
import json
import os
import pickle
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker
from archives import picture, write_files, write_tar
from samples import MEAN, STD, run_python
from sanitizing import SANITIZED
from stoker import Clip
from stoker import transforms as T
from stoker._video import timeline
from videos import HEIGHT, WIDTH, encode, numbered_frame, numbers_in

KINDS = ("h264.mp4", "vp9.webm", "h264.mkv", "mpeg4.avi")
RANDOM, CENTER = Clip(3, stride=2, start="random"), Clip(3, stride=2, start="center")
SIZED = T.Resize((HEIGHT, WIDTH))


@functools.cache
def video(number):
    """Its frames count from 100 times its number."""
    return encode(KINDS[number % 4], 15, first=100 * number)


def suffix(number):
    return KINDS[number % 4].partition(".")[2]


def in_classes(count=6):
    return {f"{'ab'[n // 3]}/{n}.{suffix(n)}": video(n) for n in range(count)}


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path / "videos", in_classes())
    return tmp_path / "videos"


def centres(data, **options):
    (batch,) = stoker.Loader(data, 6, clip=CENTER, transform=SIZED, **options)
    assert batch["video"].shape == (6, 3, 3, HEIGHT, WIDTH)
    assert numbers_in(batch["video"]) == [[100 * n + i for i in (5, 7, 9)] for n in range(6)]
    return batch


def test_class_folders(folder):
    data = stoker.open(folder)
    assert (data.classes, data[1]["video"]) == (["a", "b"], video(1))
    assert centres(data)["label"].tolist() == [0, 0, 0, 1, 1, 1]
    assert list(centres(stoker.open(f"{folder}/*/*"))) == ["video", "key", "index"]


def test_pictures_beside_the_videos(folder):
    (folder / "a" / "cover.png").write_bytes(picture(1))
    with pytest.warns(UserWarning, match=r'layout="videos"|without pictures'):
        assert stoker.open(folder).fields[0] == "image"
    assert stoker.open(folder, layout="videos").ignored == {"png": 1}
    centres(stoker.open(folder, layout="videos"))


def test_thumbnails_are_opened_in_place_of_the_videos(tmp_path):
    write_files(tmp_path / "flat", {"0.mp4": video(0), "0.png": picture(1)})
    with pytest.raises(ValueError, match='layout="videos" opens the videos'):
        stoker.Loader(stoker.open(tmp_path / "flat"), 1, clip=CENTER)


@pytest.mark.parametrize("pattern", ["", "*"])
@pytest.mark.parametrize("beside", ["0.json", "metadata.parquet"])
def test_files_that_describe_the_videos_are_ignored(tmp_path, beside, pattern):
    files = {f"{n}.{suffix(n)}": video(n) for n in range(6)}
    write_files(tmp_path / "flat", {**files, beside: b"{}"})
    data = stoker.open(f"{tmp_path}/flat/{pattern}")
    assert data.ignored == {beside.partition(".")[2]: 1}
    centres(data)


@pytest.mark.parametrize("form", ["bytes", "struct", "paths"])
def test_a_table(folder, form):
    files = in_classes()
    values = [
        {"bytes": contents if form == "struct" else None, "path": name}
        for name, contents in files.items()
    ]
    table = pa.table({"mp4": list(files.values())} if form == "bytes" else {"take": values})
    features = {"info": {"features": {"take": {"_type": "Video"}}}}
    table = table.replace_schema_metadata({"huggingface": json.dumps(features)})
    pq.write_table(table, folder / "train-00000-of-00001.parquet")
    data = stoker.open(folder)
    assert data[1]["video"] == video(1)
    assert list(centres(data, shuffle=False)) == ["video", "key", "index"]
    assert next(iter(stoker.Loader(data, 6))).keys() == {*table.column_names, "key", "index"}


def test_a_store(tmp_path):
    with stoker.create(tmp_path / "store", {"video": stoker.Bytes()}) as store:
        store.append({"video": list(map(video, range(6)))})
    centres(stoker.open(tmp_path / "store"))


@pytest.mark.parametrize("stream", [False, True])
def test_webdataset(tmp_path, stream):
    members = {}
    for n in range(6):
        members |= {f"{n}.{suffix(n)}": video(n), f"{n}.cls": b"%d" % n, f"{n}.txt": b"text"}
    batch = centres(stoker.open(write_tar(tmp_path / "a.tar", members), stream=stream))
    assert (batch["label"].tolist(), batch["txt"][0]) == (list(range(6)), "text")


def test_a_tar_of_class_folders(tmp_path):
    path = write_tar(tmp_path / "a.tar", in_classes())
    with pytest.raises(ValueError, match='layout="videos"'):
        stoker.Loader(stoker.open(path), 1, fields=("video", "label"), clip=CENTER)
    assert centres(stoker.open(path, layout="videos"))["label"].tolist() == [0, 0, 0, 1, 1, 1]


def test_without_a_clip_a_video_is_bytes(tmp_path):
    data = stoker.open(write_tar(tmp_path / "a.tar", {"0.mp4": video(0)}))
    assert next(iter(stoker.Loader(data, 1)))["mp4"] == [video(0)]
    assert list(next(iter(stoker.Loader(data, 1, clip=CENTER)))) == ["video", "key", "index"]
    with pytest.raises(ValueError, match="only with clip="):
        stoker.Loader(data, 1, transform=SIZED)


def test_two_videos_in_a_sample(tmp_path):
    members = {"0.left.mp4": video(0), "0.right.mp4": video(4)}
    data = stoker.open(write_tar(tmp_path / "a.tar", members))
    with pytest.raises(ValueError, match="ask for one"):
        stoker.Loader(data, 1, clip=CENTER)
    (((clip,),),) = stoker.Loader(data, 1, fields=["right.mp4"], clip=CENTER)
    assert numbers_in(clip) == [405, 407, 409]


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_column_and_a_mix(folder, form):
    values = list(map(form, sorted(folder.glob("*/*"))))
    centres(stoker.open({"video": values}))
    centres(stoker.mix([stoker.open({"video": values[:2]}), stoker.open({"video": values[2:]})]))


def test_a_map(folder):
    batch = centres(stoker.open(folder), map=lambda sample: {**sample, "n": len(sample["video"])})
    assert batch["n"].tolist() == [len(video(n)) for n in range(6)]
    centres(stoker.open({"n": range(6)}), map=lambda sample: {"video": video(sample["n"])})


@pytest.mark.parametrize("channels_last", [False, True])
def test_one_draw_serves_the_whole_clip(channels_last):
    """Each frame is what the same sample would become as a picture."""
    steps = [
        T.RandomResizedCrop(32),
        T.RandomHorizontalFlip(),
        T.ColorJitter(0.4, 0.4, 0.4, 0.1),
        lambda image, rng: image // np.uint8(rng.integers(1, 4)),
        T.RandAugment(),
        T.ToDtype("float32", scale=True),
        T.Normalize(MEAN, STD),
    ]
    data = stoker.open({"video": [video(n) for n in range(6)]})
    options = {"transform": T.Compose(steps), "seed": 3}
    (batch,) = stoker.Loader(data, 6, clip=CENTER, channels_last=channels_last, **options)
    assert (batch["video"].shape, batch["video"].dtype) == ((6, 3, 3, 32, 32), np.float32)
    assert batch["video"].flags.c_contiguous != channels_last
    frames = centres(data)["video"].transpose(1, 0, 3, 4, 2)
    for place, images in enumerate(frames):
        (pictures,) = stoker.Loader(stoker.open({"image": images}), 6, **options)
        assert np.array_equal(batch["video"][:, place], pictures["image"].transpose(0, 3, 1, 2))


def test_views_counts_and_grey(folder):
    clip = Clip(2, start="even", count=3)
    views = [SIZED, T.Compose([T.Resize((HEIGHT, WIDTH)), T.RandomHorizontalFlip(1)])]
    (batch,) = stoker.Loader(stoker.open(folder), 6, clip=clip, transform=views, mode="L")
    plain, flipped = batch["video"]
    assert plain.shape == (6, 3, 2, 1, HEIGHT, WIDTH)
    assert numbers_in(plain[1]) == [[100, 101], [106, 107], [113, 114]]
    assert np.array_equal(flipped, plain[..., ::-1])


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("mixer", [T.MixUp(), T.CutMix()])
@pytest.mark.parametrize("bad", [0, 1])
def test_mixing_treats_every_frame_alike(mixer, channels_last, bad):
    labels = [0, 1, 0, 1, 0][: 4 + bad]
    data = stoker.open(
        {"video": [*map(video, range(4)), *[b"x"] * bad], "label": list(map(str, labels))}
    )
    options = {"channels_last": channels_last, "on_error": "skip"}
    options |= {"fields": ("video", "label"), "max_bad_share": 1, "clip": CENTER}
    options["transform"] = T.Compose([SIZED, T.ToTensor()])
    ((plain, _),) = stoker.Loader(data, 5, **options)
    ((mixed, weights),) = stoker.Loader(data, 5, batch_transform=mixer, **options)
    assert not np.array_equal(mixed, plain)
    for place in range(3):
        images = np.ascontiguousarray(plain[:, place].transpose(0, 2, 3, 1))
        pictures = stoker.open({"image": images, "label": list("0101")})
        (each,) = stoker.Loader(pictures, 4, batch_transform=mixer)
        assert np.array_equal(mixed[:, place], each["image"].transpose(0, 3, 1, 2))
        assert np.array_equal(weights, each["label"])


def test_reproducible_and_resumable(folder):
    def loader(batch_size, threads):
        options = {"transform": T.RandomResizedCrop(24), "shuffle": True, "threads": threads}
        return stoker.Loader(stoker.open(folder), batch_size, clip=RANDOM, **options)

    def clips(batches):
        return np.concatenate([batch["video"] for batch in batches])

    first = loader(2, 1)
    whole, later = clips(first), clips(first)
    assert not np.array_equal(np.sort(whole, None), np.sort(later, None))
    assert np.array_equal(clips(pickle.loads(pickle.dumps(loader(5, 3)))), whole)
    stopped, resumed = loader(2, 2), loader(3, 1)
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert np.array_equal(clips(resumed), whole[2:])


def test_a_long_video_is_scanned_once(tmp_path, monkeypatch):
    from stoker._video import timeline

    scans, scan = [], timeline.scan
    monkeypatch.setattr(timeline, "scan", lambda *given: scans.append(0) or scan(*given))
    frames = [numbered_frame(n) for n in range(50)] * 21
    (tmp_path / "a.mkv").write_bytes(encode("mpeg4.avi", frames))
    data = stoker.open(tmp_path / "a.mkv")
    loader = stoker.Loader(data, 1, clip=RANDOM, threads=1, samples_per_epoch=4, max_bytes=100)
    found = [numbers_in(batch["video"][0]) for batch in loader]
    assert (np.diff(found) % 50 == 2).all()
    assert len(scans) == 1
    (tmp_path / "a.mkv").write_bytes(video(2))
    assert all(min(numbers_in(batch["video"][0])) >= 200 for batch in loader)


def test_bad_videos_are_named_and_can_be_skipped(folder):
    (folder / "a" / "1.webm").write_bytes(video(1)[:-200])
    data = stoker.open(folder)
    with pytest.raises(stoker.BadSampleError, match=r"'a/1\.webm' in .*truncated"):
        list(stoker.Loader(data, 6, clip=CENTER))
    (batch,) = stoker.Loader(data, 6, clip=CENTER, transform=SIZED, on_error="skip")
    assert [clip[0] // 100 for clip in numbers_in(batch["video"])] == [0, 2, 3, 4, 5]
    with pytest.raises(stoker.BadSampleError, match="max_pixels=100"):
        list(stoker.Loader(data, 6, clip=CENTER, max_pixels=100))


@pytest.mark.parametrize("put", [lambda path: None, os.mkfifo, os.mkdir])
def test_a_failure_of_storage_is_never_skipped(folder, put):
    data = stoker.open(folder)
    (folder / "a" / "0.mp4").unlink()
    put(folder / "a" / "0.mp4")
    with pytest.raises(stoker.StorageError, match=r"a/0\.mp4"):
        list(stoker.Loader(data, 6, clip=CENTER, on_error="skip"))


def test_failures_of_callables(folder):
    options = {"clip": CENTER, "on_error": "skip", "threads": 1}
    with pytest.raises(ZeroDivisionError):
        list(stoker.Loader(stoker.open(folder), 2, transform=lambda image: 1 / 0, **options))
    with pytest.raises(ValueError, match="frames of one clip different shapes"):
        list(
            stoker.Loader(
                stoker.open(folder), 2, transform=lambda i: i[: i[16, 12, 0] // 128 + 1], **options
            )
        )


def test_a_callable_that_draws_for_each_frame_is_refused(folder):
    draws = iter(range(100))
    options = {"clip": CENTER, "on_error": "skip"}
    with pytest.raises(ValueError, match="would draw anew for every frame"):
        list(stoker.Loader(stoker.open(folder), 2, transform=lambda i: i + next(draws), **options))


def test_a_callable_may_work_in_place_and_call_a_transform(folder):
    def invert(image):
        image ^= 255
        return T.RandomCrop(32)(image)

    clip = Clip(2, fps=1000, start="center")
    (batch,) = stoker.Loader(stoker.open(folder), 6, clip=clip, transform=invert)
    assert all(np.array_equal(*frames) for frames in batch["video"])


def test_a_clip_leaves_no_cycles():
    CENTER(video(0))
    gc.collect()
    gc.disable()
    try:
        CENTER(video(0))
        assert not [each for each in gc.get_objects() if type(each).__name__ == "_Nameless"]
    finally:
        gc.enable()


def test_closing_ends_a_clip_between_two_frames(folder):
    calls = []

    def close(image):
        calls.append(0)
        loader.close()
        return image

    clip = Clip(2**16, start="center")
    options = {"transform": T.Compose([T.Resize((2, 2)), close]), "threads": 1}
    loader = stoker.Loader(stoker.open(folder), 1, clip=clip, **options)
    with pytest.raises(RuntimeError, match="closed"):
        list(loader)
    loader.close()
    assert len(calls) < 2**16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cache": "1GB"}, "cache= is for pictures"),
        ({"draft": True}, "draft=True is for pictures"),
        ({"fields": ["mask"]}, "needs a video"),
        ({"targets": {"mask": "mask"}}, "cannot follow a clip"),
        ({"clip": 16}, "stoker.Clip"),
    ],
)
def test_what_does_not_go_with_a_clip(options, message):
    data = stoker.open({"video": [video(0)], "mask": np.zeros((1, HEIGHT, WIDTH), np.uint8)})
    with pytest.raises((ValueError, TypeError), match=message):
        stoker.Loader(data, 1, **{"clip": CENTER, **options})


def test_pyav_is_optional(folder, monkeypatch):
    run_python(
        "import stoker, sys; stoker.open(sys.argv[1])[0]; assert 'av' not in sys.modules", folder
    )
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "stoker._video.reader", raising=False)
    with pytest.raises(ImportError, match="pip install av"):
        stoker.Loader(stoker.open(folder), 1, clip=CENTER)


def test_the_remembered_packets_of_long_videos_give_the_right_frames(tmp_path, monkeypatch):
    monkeypatch.setattr("stoker._video.reader._FEWEST_FRAMES_KEPT", 10)
    scans, scan = [], timeline.scan
    monkeypatch.setattr(timeline, "scan", lambda *given: scans.append(1) or scan(*given))
    files = {f"{n}.mp4": encode("h264.mp4", 15 + 10 * n, first=100 * n) for n in range(2)}
    data = stoker.open(write_files(tmp_path / "videos", files))
    with stoker.Loader(data, 2, fields=("video",), clip=CENTER, threads=1) as loader:
        for _ in range(3):
            ((clips,),) = loader
            assert list(map(numbers_in, clips)) == [[5, 7, 9], [110, 112, 114]]
    assert len(scans) == 2


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has an allocator of its own")
def test_clips_leave_no_memory_behind():
    code = """
        import gc, heap, stoker, videos
        clip, video = stoker.Clip(2, start="center"), videos.encode("mpeg4.avi", 8)
        for count in (300, 1000):
            for _ in range(count):
                clip(video)
            gc.collect()
            print(heap.allocated_bytes())
    """
    before, after = map(int, run_python(code, cwd=os.path.dirname(__file__)).split())
    assert after - before < 50_000


def test_a_stream_takes_formats_that_its_first_samples_lacked(tmp_path, caplog):
    for n in range(6):
        write_tar(tmp_path / f"{n}.tar", {f"{n}.{suffix(n)}": video(n)})
    centres(stoker.open(f"{tmp_path}/{{0..5}}.tar", stream=True))
    assert not caplog.records


@pytest.mark.parametrize("name", ["video", "left.mp4"])
@pytest.mark.parametrize("mapped", [False, True])
def test_strings_are_paths_only_to_a_clip(folder, name, mapped):
    paths = sorted(map(str, folder.glob("*/*")))
    data = stoker.open({name: paths})
    options = {"map": lambda sample: {"video": sample[name]}} if mapped else {"fields": [name]}
    assert data[1][name] == paths[1]
    (batch,) = stoker.Loader(data, 6, clip=CENTER, **options)
    assert np.array_equal(batch["video" if mapped else 0][1], CENTER(video(1)))
    for spoil in (lambda path: path.write_bytes(b"no video"), os.remove):
        spoil(folder / "a" / "1.webm")
        with pytest.raises((stoker.BadSampleError, stoker.StorageError), match=r"a/1\.webm"):
            list(stoker.Loader(data, 6, clip=CENTER, **options))


def test_strings_that_are_no_files_stay_strings():
    data = stoker.open({"video": ["gone.mp4"]})
    assert data[0]["video"] == "gone.mp4"
    with pytest.raises(FileNotFoundError, match=r"gone\.mp4, the first path in column 'video'"):
        stoker.Loader(data, 1, clip=CENTER)


@pytest.mark.parametrize("captions", ["texts", "videos/*.txt"])
def test_a_paired_column_takes_videos_of_every_format(tmp_path, captions):
    write_files(tmp_path / "videos", {f"{n}.{suffix(n)}": video(n) for n in range(6)})
    write_files(tmp_path / captions.partition("/")[0], {f"{n}.txt": b"%d" % n for n in range(6)})
    data = stoker.open({"txt": tmp_path / captions, "video": tmp_path / "videos"})
    assert centres(data)["txt"] == list("012345")
    (tmp_path / "videos" / "1.webm").write_bytes(b"no video")
    with pytest.raises(stoker.BadSampleError, match=r"videos/1\.webm: not a whole"):
        centres(data)


def test_a_clip_that_a_map_takes_is_drawn_afresh():
    data = stoker.open({"n": [0] * 12})
    options = {"fields": ["n"], "map": lambda sample: {"n": numbers_in(RANDOM(video(0)))[0]}}
    ((first,),), ((again,),) = (stoker.Loader(data, 12, **options) for _ in range(2))
    assert first.tolist() == again.tolist() and len(set(first.tolist())) > 3
    assert np.array_equal(RANDOM(video(0)), RANDOM(video(0), seed=0))
