"""Small datasets for the tests of sources. Each picture is known by its one shade."""

import io
import tarfile

from PIL import Image

ODD_NAMES = [
    *("a.png", "a.PNG", "a.gif", "a.b.c.png", "a%2Epng.png", "a b\n.png", "é猫.png", "\udcff.png"),
    *("x" * 250 + ".png", ".hidden.png", "README.png", "sub.dir/a.png", "back\\slash.png"),
]


def picture(shade, format="PNG"):
    encoded = io.BytesIO()
    Image.new("RGB", (4, 3), (shade,) * 3).save(encoded, format)
    return encoded.getvalue()


def shade_of(image):
    return int(image[0, 0, 0])


def link(kind, name, target):
    member = tarfile.TarInfo(name)
    member.type = kind
    member.linkname = target
    return member


def write_tar(path, members, mode="w", format=tarfile.PAX_FORMAT):
    """Members are a dict of names and bytes, or a list of such pairs and of links."""
    with tarfile.open(path, mode, format=format) as archive:
        for member in members.items() if isinstance(members, dict) else members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
            else:
                header = tarfile.TarInfo(member[0])
                header.size = len(member[1])
                archive.addfile(header, io.BytesIO(member[1]))
    return path


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def labelled(numbers):
    """WebDataset members whose key, shade and label are all the same number."""
    members = {}
    for number in numbers:
        members[f"{number}.png"] = picture(number)
        members[f"{number}.cls"] = str(number).encode()
    return members


def column(data, field):
    return [data[index][field] for index in range(len(data))]


def shades(data):
    return [shade_of(image) for image in column(data, "image")]


def class_names(data):
    return [data.classes[label] for label in column(data, "label")]
