"""Writes each fuzz target's starting inputs under the folder given as the argument."""

import io
import re
import sys
import tarfile
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from png_files import GREY, RGB, png
from samples import encode, picture


def jpegs():
    choices = (
        {"quality": 100},
        {"quality": 30, "optimize": True},
        {"restart_marker_blocks": 2, "exif": turned()},
        {"progressive": True},
    )
    for seed, options in enumerate(choices):
        # Low contrast keeps the blocks inside the range in which pixels can be compared.
        image = picture(19 + 9 * seed, 43, seed) // 4 + 96
        yield encode(image[:, :, :1], **options)
        for subsampling in range(3):
            yield encode(image, subsampling=subsampling, **options)
    for subsampling in range(3):  # large enough for paired symbols and for several entry points
        yield encode(picture(96, 200) // 4 + 96, quality=97, subsampling=subsampling, optimize=True)


def saved(format, modes, **options):
    for mode in modes:
        file = io.BytesIO()
        Image.fromarray(picture(11, 14)).convert(mode).save(file, format, **options)
        yield file.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif.tobytes()


def pngs():
    """Each colour type, interlacing, and each way for a text chunk to name an orientation."""
    yield from saved("PNG", ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"))
    yield from saved("PNG", ("RGB",), exif=turned())
    yield png(picture(11, 13), RGB, interlaced=True)
    yield png(picture(11, 13)[..., :1] % 4, GREY, 2, interlaced=True)
    texts = {
        "Raw profile type exif": f"\nexif\n{len(turned())}\n{turned().hex()}\n",
        "XML:com.adobe.xmp": '<x tiff:Orientation="6"/>',
    }
    adders = (PngImagePlugin.PngInfo.add_text, PngImagePlugin.PngInfo.add_itxt)
    for (keyword, text), add, packed in product(texts.items(), adders, (False, True)):
        info = PngImagePlugin.PngInfo()
        add(info, keyword, text, zip=packed)
        yield from saved("PNG", ("L",), pnginfo=info)


def other_formats():
    yield from saved("GIF", ("P", "L"))
    yield from saved("GIF", ("P",), interlace=False)
    yield from saved("BMP", ("P", "RGB", "RGBA"))
    yield from saved("WEBP", ("RGB", "RGBA"))
    yield from saved("WEBP", ("RGBA",), lossless=True, exif=turned())


def tars():
    for format in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w", format=format) as tar:
            long = "é" * 45 if format == tarfile.USTAR_FORMAT else "é" * 90
            for name in ("a/b.jpg", f"{long}/{long}.cls"):
                member = tarfile.TarInfo(name)
                member.size = 3
                tar.addfile(member, io.BytesIO(b"123"))
            for kind in (tarfile.LNKTYPE, tarfile.SYMTYPE):
                link = tarfile.TarInfo(f"{kind.decode()}.jpg")
                link.type, link.linkname = kind, "a/b.jpg"
                tar.addfile(link)
        yield file.getvalue().rstrip(b"\0") + bytes(1536)


def segmentations():
    def words(*numbers):
        return np.array(numbers, "<i4").tobytes()

    polygon = words(3, -8, 70, 20, 41, 66, 39, 2, -20, 50)
    shapes = [polygon, words(12, 15, 14, 5, 7, 30, 124), words(12, 15) + b">57i0e3"]
    for classes in (3, 300):
        packed = (words(kind, kind, 1 + kind, len(data)) + data for kind, data in enumerate(shapes))
        yield words(12, 15, 3, classes) + b"".join(packed)


def snappy_blocks():
    """Each follows the size of its output."""
    yield b"\x0d\0" + b"\x0d\x08abc\x01\x03\x0a\x02\0\x0b\x01\0\0\0"
    yield b"\x82\0" + b"\x82\x01\xf0\x81" + bytes(130)


def operation_signatures():
    """Each operation's name and signature, in the order of the fuzzer's table."""
    folder = Path(__file__).parents[2] / "src" / "transform"
    source = "".join(path.read_text() for path in folder.rglob("*.[ch]")).replace("\\\n", "")
    lists = dict(re.findall(r"#define (\w*OPERATIONS)\(X\)(.*)", source))
    table = re.sub(r"(\w+)\(X\)", lambda family: lists[family[1]], lists["OPERATIONS"])
    signatures = dict(re.findall(r'_operation = \{\s*"(\w+)",\s*"([a-z+]*)"', source))
    return [(name, signatures[name]) for name in re.findall(r"X\((\w+)\)", table)]


def arguments(name, signature, variant):
    """Bytes that the fuzzer reads as arguments that the operation accepts."""
    if name == "auto_augment":  # one sub-policy, of two actions that are certain
        stages = [2, 2 * variant, 2, 1, 2, 5, 2, 2 * variant + 1, 2, 1, 2, 3]
        return [6, variant % 3, 1, 9, 0, *stages, 2, 9]
    if name == "convert_colour":
        return [0, variant]
    if name == "drop_channels":
        return [0, 0, 2, 9]
    fixed = {"s": [2 + 2 * (variant % 4)], "m": [26], "u": [40 + 30 * variant]}
    fixed |= {letter: [variant % 3] for letter in "zidce"} | {"b": [variant]}
    number = [1, 10 + 6 * variant]
    read = [byte for letter in signature.rstrip("+") for byte in fixed.get(letter, number)]
    return [0, *read] if "+" in signature else read


def operations():
    """Each by itself: on colour and grey, each dtype, a sliver, and floats that are not finite."""
    # The height and width less 1, which count of channels, and the dtype.
    images = [(36, 66, 0, 0), (40, 33, 2, 0), (20, 35, 0, 1), (20, 35, 0, 2), (6, 40, 0, 2)]
    for index, (name, signature) in enumerate(operation_signatures()):
        for variant, image in enumerate([*images, (0, 68, 0, 0)]):
            part = [5, 3, 9, 2]
            yield bytes([*image, variant, 0, index, *arguments(name, signature, variant), *part])


def chunks():
    """A header for each kind of item, codec and index, and bytes to make the array of."""
    rng = np.random.default_rng(0)
    for number in range(60):
        yield bytes([number % 5, number % 6, number % 4]) + rng.bytes(60)
    for codecs in (1, 4):  # laid out as a store's, and so also rewritten
        yield bytes([2, codecs, 10, 5, 1, 2, 0, 2]) + rng.bytes(60)


def values():
    """Labels, and a header for each kind of target with the numbers to fill its shape."""
    yield from (b"7", b"\xef\xbb\xbf-0012\r\n", b"9223372036854775806")
    targets = [(9, 12, 3, 0), (9, 12, 1, 5), (9, 12, 2, 0), (2, 4, 1, 2), (2, 3, 1, 2)]
    for kind, shape in enumerate(targets):
        yield bytes([2, kind, 8, 9, 12, 3, 0, *shape]) + np.float32([1, 2, 7, 8]).tobytes()


def orientations():
    for order in "<>":
        exif = Image.Exif()
        exif.endian = order
        exif.update({0x010F: "maker", 0x0112: 6})
        yield exif.tobytes()
    yield b'<x tiff:Orientation="6"><tiff:Orientation>3</tiff:Orientation></x>'


def main():
    rng = np.random.default_rng(0)
    seeds = {
        "fuzz_jpeg": jpegs(),
        "fuzz_entry_points": (file + rng.bytes(64) for file in jpegs()),
        "fuzz_tar": tars(),
        "fuzz_png": pngs(),
        "fuzz_formats": other_formats(),
        "fuzz_segmentation": segmentations(),
        "fuzz_snappy": snappy_blocks(),
        "fuzz_orientation": orientations(),
        "fuzz_zarr": chunks(),
        "fuzz_values": values(),
        "fuzz_arrow": (b"+w:12", b"w:3", b"tsu:UTC"),
        "fuzz_operations": operations(),
    }
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main()
