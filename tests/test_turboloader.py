"""TurboLoader's API, against Pillow and NumPy."""

import json
import pickle

import numpy as np
import pytest
from PIL import Image

import manual
import stoker
from samples import (
    MEAN,
    STD,
    encode,
    labelled_shard,
    oriented,
    photos,
    picture,
    pillow_decode,
    pillow_resize,
    run_python,
    to_pillow,
    write_shard,
)
from stoker import turboloader
from stoker.turboloader import ColorSpace, Pipeline, ResizeMethod, TransformConfig
from waiting import wait_until, workers

COUNT = 70
PIXELS = picture(20, 30)


@pytest.fixture(scope="module")
def jpegs():
    return photos(COUNT, 16, 32)


@pytest.fixture(scope="module")
def shard(tmp_path_factory, jpegs):
    return labelled_shard(tmp_path_factory.mktemp("shards") / "photos.tar", jpegs)


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """One picture many times over."""
    samples = {f"{number}": {"png": encode(PIXELS, "PNG")} for number in range(40)}
    return write_shard(tmp_path_factory.mktemp("shards") / "copies.tar", samples)


def drain(pipeline, count=16):
    return [sample for batch in iter(lambda: pipeline.next_batch(count), []) for sample in batch]


def numbers(samples):
    return [sample.index for sample in samples]


def augmenting(*steps, seed=0):
    augmentations = turboloader.AugmentationPipeline(seed)
    for step in steps:
        augmentations.add_transform(step)
    return augmentations


def images(path, *steps, **settings):
    config = TransformConfig()
    for name, value in settings.items():
        setattr(config, name, value)
    pipeline = Pipeline([path], 2, 64, False, True, True, config, augmentations=augmenting(*steps))
    return [sample.get_image() for sample in drain(pipeline)]


def which(image, candidates, tolerance=0):
    """The first candidate that the image is."""
    errors = (np.abs(image.astype(int) - candidate).max() for candidate in candidates)
    return next(number for number, error in enumerate(errors) if error <= tolerance)


def test_it_is_loaded_only_on_use():
    run_python("import stoker, sys; assert 'stoker.turboloader' not in sys.modules")


def test_the_program_of_the_manual(tmp_path, monkeypatch, jpegs):
    labelled_shard(tmp_path / "train-000.tar", jpegs[:3])
    labelled_shard(tmp_path / "train-001.tar", jpegs[3:5])
    monkeypatch.chdir(tmp_path)
    names = manual.run_page("docs/from-turboloader.md")
    assert sorted(names["labels"]) == [0, 0, 1, 1, 2]
    assert {(image.shape, image.dtype.name) for image in names["images"]} == {
        ((224, 224, 3), "float32")
    }


def test_a_program_in_turboloaders_style(shard, jpegs):
    pipeline = turboloader.Pipeline(
        tar_paths=[str(shard)], num_workers=3, batch_size=8, decode_jpeg=True
    )
    pipeline.start()
    seen = []
    for _ in range(100):
        for sample in pipeline.next_batch(32):
            label = int(sample.data["cls"].tobytes().decode())
            expected = pillow_decode(jpegs[label])
            np.testing.assert_array_equal(sample.get_image(), expected, strict=True)
            assert (sample.height, sample.width, sample.channels) == expected.shape
            assert sample.data == {"jpg": jpegs[label], "cls": b"%d" % label}
            assert sample.get_data(".jpg") == jpegs[label]
            seen.append((sample.key, sample.index))
    pipeline.stop()
    assert seen == [(f"{number:04}", number) for number in range(COUNT)]
    assert pipeline.total_samples() == len(pipeline) == COUNT
    assert [len(batch) for batch in pipeline] == [8] * 8 + [6]


def test_batches_have_the_size_asked_for(shard):
    pipeline = Pipeline([shard], queue_size=5, batch_size=3)
    batches = [pipeline.next_batch(count) for count in (1, 40, None, 7, 100, 1, 1)]
    assert list(map(len, batches)) == [1, 40, 3, 7, 19, 0, 0]
    assert [sample.index for batch in batches for sample in batch] == list(range(COUNT))


@pytest.mark.parametrize("calls", ["reset", "reset start", "stop start", "stop reset start start"])
def test_every_way_to_the_next_epoch(shard, calls):
    reference = Pipeline([shard], shuffle=True, augmentations=augmenting())
    epochs = [[sample.index for batch in reference for sample in batch] for _ in range(3)]
    assert all(sorted(epoch) == list(range(COUNT)) for epoch in epochs)
    assert epochs[0] != epochs[1] != epochs[2]

    pipeline = Pipeline([shard], 1, 7, shuffle=True, augmentations=augmenting())
    for epoch, count in zip(epochs, (5, 100, 100), strict=True):
        for call in calls.split():
            getattr(pipeline, call)()
        assert numbers(pipeline.next_batch(count)) == epoch[:count]


def test_start_keeps_an_epoch_and_stop_ends_it(shard):
    earlier = workers()
    pipeline = Pipeline([shard], num_workers=2)
    pipeline.next_batch(2)
    pipeline.start()
    assert numbers(pipeline.next_batch(2)) == [2, 3]
    assert workers() - earlier
    pipeline.stop()
    wait_until(lambda: workers() <= earlier)
    assert pipeline.next_batch(2) == []


def test_only_a_seed_repeats_and_only_on_one_rank(shard, monkeypatch):
    def run(seed, **options):
        augmentations = augmenting(turboloader.RandomCrop(8, 8), seed=seed)
        pipeline = Pipeline([shard], shuffle=True, augmentations=augmentations, **options)
        return [(sample.index, sample.get_image().tobytes()) for sample in drain(pipeline)]

    first = run(5)
    assert first == run(5, num_workers=1, queue_size=3) != run(6)
    assert run(None) != run(None)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    other = run(5)
    assert other != first
    assert len(other) == COUNT


@pytest.mark.parametrize("decode_jpeg", [False, True])
def test_samples_whose_members_differ(tmp_path, decode_jpeg):
    stored = {
        "a/0": {"jpg": oriented(PIXELS, 6), "json": b"{not json", "txt": b""},
        "b/0": {"png": encode(PIXELS, "PNG"), "cls": b"cat", "txt": b"\xff"},
        "c": {"jpg": encode(PIXELS[:, :, 0]), "seg.png": b"mask", "index": b"7", "txt": b"c"},
    }
    pipeline = Pipeline([write_shard(tmp_path / "a.tar", stored)], decode_jpeg=decode_jpeg)
    samples = pickle.loads(pickle.dumps(drain(pipeline)))
    assert {sample.key: sample.data for sample in samples} == stored
    for sample in samples:
        expected = pillow_decode(sample.data.get("jpg") or sample.data["png"])
        np.testing.assert_array_equal(sample.get_image(), expected)
    with pytest.raises(KeyError, match="no member 'cls'"):
        samples[0].get_data("cls")


def test_the_jpeg_is_the_image_beside_a_mask(tmp_path):
    members = {"png": encode(PIXELS // 2, "PNG"), "jpg": encode(PIXELS)}
    [image] = images(write_shard(tmp_path / "a.tar", {"a": members}))
    np.testing.assert_array_equal(image, pillow_decode(members["jpg"]))


def test_shards_without_pictures(tmp_path):
    path = write_shard(tmp_path / "a.tar", {"a": {"json": b"[1]"}, "b": {"txt": b"two"}})
    first, second = drain(Pipeline([path]))
    assert (json.loads(first.data["json"]), second.data) == ([1], {"txt": b"two"})
    with pytest.raises(stoker.BadSampleError, match="no member that is its image"):
        first.get_image()
    with pytest.raises(ValueError, match="no member has the extension of a picture"):
        Pipeline([path], decode_jpeg=True)


@pytest.mark.parametrize("names", [("cat.0.png", "cat.1.png"), ("cat.jpg", "cat.left.jpg")])
def test_dots_in_names_never_merge_pictures_unasked(tmp_path, jpegs, names):
    stored = {name[:-4]: {name[-3:]: jpegs[number]} for number, name in enumerate(names)}
    path = write_shard(tmp_path / "a.tar", stored)
    with pytest.raises(ValueError, match='layout="folders"'):
        Pipeline([path])
    samples = drain(Pipeline([path], decode_jpeg=True, layout="folders"))
    assert {sample.key: sample.data for sample in samples} == stored
    [merged] = drain(Pipeline([path], layout="webdataset"))
    assert sorted(f"cat.{extension}" for extension in merged.data) == list(names)


def test_a_bad_sample_is_loud(tmp_path, jpegs):
    path = labelled_shard(tmp_path / "a.tar", [jpegs[0], jpegs[1][:-40], jpegs[2]])
    pipeline = Pipeline([path], decode_jpeg=True)
    with pytest.raises(stoker.BadSampleError, match="0001"):
        pipeline.next_batch(3)
    with pytest.raises(RuntimeError, match=r"cut short.*0001"):
        pipeline.next_batch(3)
    pipeline.start()
    with pytest.raises(stoker.BadSampleError, match="0001"):
        pipeline.next_batch(3)
    with pytest.raises(stoker.BadSampleError, match="0001"):
        drain(Pipeline([path]))[1].get_image()
    kept = drain(Pipeline([path], decode_jpeg=True, on_error="skip"))
    assert [(sample.index, sample.data["cls"]) for sample in kept] == [(0, b"0"), (2, b"2")]


@pytest.mark.parametrize("method", ResizeMethod)
def test_resizing(copies, method):
    image = images(
        copies, enable_resize=True, resize_width=12, resize_height=25, resize_method=method
    )[0]
    expected = pillow_resize(PIXELS, 25, 12, Image.Resampling[method.name])
    np.testing.assert_array_equal(image, expected, strict=True)


def test_floats_and_the_order_of_steps(copies):
    scaled = images(copies, output_float=True, mean=MEAN)[0]
    np.testing.assert_allclose(scaled, PIXELS / np.float32(255), atol=1e-6, strict=True)
    image = images(
        copies,
        turboloader.RandomCrop(224, 224),
        turboloader.RandomVerticalFlip(1),
        enable_resize=True,
        enable_color_convert=True,
        dst_color=ColorSpace.BGR,
        enable_normalize=True,
        mean=MEAN,
        std=np.array(STD),
    )[0]
    expected = (pillow_resize(PIXELS, 224, 224)[::-1, :, ::-1] / 255 - MEAN) / STD
    np.testing.assert_allclose(image, expected.astype(np.float32), atol=1e-5, strict=True)


def test_colour_spaces(copies):
    luma = PIXELS @ np.array([[0.299], [0.587], [0.114]])
    chroma = 128 + (PIXELS[:, :, [2, 0]] - luma) * [0.492, 0.877]
    expected = {
        ("RGB", "GRAY"): luma,
        ("RGB", "YUV"): np.dstack([luma, chroma]).clip(0, 255),
        ("BGR", "RGB"): PIXELS[:, :, ::-1],
        ("YUV", "YUV"): PIXELS,
        ("GRAY", "GRAY"): luma,
        ("GRAY", "BGR"): luma.repeat(3, 2),
    }
    for (source, target), pixels in expected.items():
        spaces = {"src_color": ColorSpace[source], "dst_color": ColorSpace[target]}
        image = images(copies, enable_color_convert=True, **spaces)[0]
        assert image.shape == pixels.shape
        np.testing.assert_allclose(image, pixels, atol=1)
    np.testing.assert_array_equal(images(copies, dst_color=ColorSpace.BGR)[0], PIXELS)
    grey = {"enable_color_convert": True, "dst_color": ColorSpace.GRAY, "enable_normalize": True}
    image = images(copies, mean=[0.5] * 3, **grey)[0]
    np.testing.assert_allclose(image, luma / 255 - 0.5, atol=1 / 255)
    with pytest.raises(ValueError, match="GRAY has one channel"):
        images(copies, mean=MEAN, **grey)


def test_flips_and_probabilities(copies):
    flips = [PIXELS, PIXELS[:, ::-1], PIXELS[::-1], PIXELS[::-1, ::-1]]
    across, down = turboloader.RandomHorizontalFlip(), turboloader.RandomVerticalFlip()
    assert {which(image, flips) for image in images(copies, across, down)} == {0, 1, 2, 3}
    across.set_probability(1)
    never = turboloader.RandomVerticalFlip(probability=0)
    assert {which(image, flips) for image in images(copies, across, never)} == {1}


def test_crops(copies):
    padded = np.pad(PIXELS, ((1, 1), (1, 1), (0, 0)))
    windows = [padded[y : y + 20, x : x + 31] for y in range(3) for x in range(2)]
    crops = images(copies, turboloader.RandomCrop(width=31, height=20, padding=1))
    assert {which(crop, windows) for crop in crops} == set(range(6))
    assert images(copies, turboloader.RandomCrop(40, 8))[0].shape == (8, 40, 3)


def test_rotation(copies):
    angles = np.linspace(-10, 10, 101)
    turned = [to_pillow(PIXELS).rotate(angle, Image.Resampling.BILINEAR) for angle in angles]
    middles = np.array(turned, int)[:, 5:-5, 5:-5]
    errors = [
        np.abs(middles - image[5:-5, 5:-5]).mean((1, 2, 3))
        for image in images(copies, turboloader.RandomRotation(degrees=10))
    ]
    assert np.min(errors, 1).max() < 1
    found = angles[np.argmin(errors, 1)]
    assert found.min() < -7 and found.max() > 7


def test_blur(copies):
    weights = np.exp(-(np.arange(-3, 4) ** 2) / (2 * 1.5**2))
    padded = np.pad(PIXELS, ((3, 3), (3, 3), (0, 0)), "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (7, 7), (0, 1))
    expected = windows @ weights @ weights / weights.sum() ** 2
    np.testing.assert_allclose(
        images(copies, turboloader.GaussianBlur(1.5, 7))[0], expected, atol=1
    )


def test_erasing_paints_a_rectangle_of_one_grey(copies):
    greys = set()
    for image in images(copies, turboloader.RandomErasing(1, 0.1, 0.1, 0.6, 0.6)):
        rows, columns = np.nonzero((image != PIXELS).any(2))
        painted = image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        assert painted.shape == (6, 10, 3)
        [grey] = np.unique(painted)
        greys.add(grey)
    assert len(greys) > 25


@pytest.mark.parametrize("place", range(4))
def test_jitter_takes_its_arguments_in_order(copies, place):
    amounts = [0.3 * (place == other) for other in range(4)]
    luma = PIXELS @ np.array([[0.299], [0.587], [0.114]])
    results = images(copies, turboloader.ColorJitter(*amounts))
    assert len({image.tobytes() for image in results}) > 25
    for image in results[:5]:
        if place == 3:
            np.testing.assert_allclose(image.max(2), PIXELS.max(2), atol=1)
        else:
            centre = (0, luma.mean(), luma)[place]
            blends = centre + (PIXELS - centre) * np.linspace(0.7, 1.3, 121).reshape(-1, 1, 1, 1)
            which(image, blends.clip(0, 255), tolerance=2.5)


def test_no_setting_is_ignored_in_silence(copies):
    config, augmentations = TransformConfig(enable_resize=True), augmenting()
    with pytest.warns(UserWarning, match="enable_simd_transforms=True"):
        pipeline = Pipeline([copies], transform_config=config)
    assert pipeline.next_batch(1)[0].width == 30

    pipeline = Pipeline(
        [copies], enable_simd_transforms=True, transform_config=config, augmentations=augmentations
    )
    config.resize_width = 5
    with pytest.warns(UserWarning, match="changed after"):
        assert pipeline.next_batch(1)[0].width == 224
    augmentations.add_transform(turboloader.GaussianBlur())
    assert augmentations.num_transforms() == 1
    with pytest.warns(UserWarning, match="changed after"):
        pipeline.next_batch(1)
    augmentations.clear()
    assert augmentations.num_transforms() == 0
    with pytest.raises(AttributeError):
        config.enable_resise = True


def test_bad_arguments(copies):
    for message, attempt in {
        "queue_size": lambda: Pipeline([copies], queue_size=0),
        "on_error": lambda: Pipeline([copies], on_error="ignore"),
        "batch_size": lambda: Pipeline([copies]).next_batch(0),
        "AugmentationPipeline": lambda: Pipeline([copies], augmentations=[]),
        "AugmentationTransform": lambda: augmenting(np.fliplr),
        "probability": lambda: turboloader.RandomErasing(2),
        "resize_width": lambda: images(copies, enable_resize=True, resize_width=0),
        "ResizeMethod": lambda: images(copies, enable_resize=True, resize_method="bicubic"),
        "3 values": lambda: images(copies, enable_normalize=True, std=[1, 1]),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            attempt()


@pytest.mark.parametrize("size", [10, 16])
def test_a_loop_that_counts_its_steps_gets_every_epoch(shard, size):
    pipeline = Pipeline([shard], batch_size=size)
    for _ in range(2):
        steps = zip(range(-(-COUNT // size)), pipeline, strict=False)
        assert numbers(sample for _, batch in steps for sample in batch) == list(range(COUNT))
