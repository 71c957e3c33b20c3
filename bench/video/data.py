"""Videos in the forms of well-known datasets, all cut from one real one."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

DISTINCT = 4


@dataclass(frozen=True)
class Form:
    suffix: str
    codec: str
    options: dict[str, str]
    width: int
    height: int
    frames: int
    stride: int
    clips: int  # an epoch


FORMS = {
    "H.264, 340x256": Form("mp4", "libx264", {}, 340, 256, 300, 4, 256),
    "H.264, 1280x720": Form("mp4", "libx264", {"g": "60"}, 1280, 720, 300, 4, 64),
    "VP9, 426x240": Form(
        "webm", "libvpx-vp9", {"cpu-used": "4", "crf": "32"}, 426, 240, 48, 2, 256
    ),
    "MPEG-4, 320x240": Form("avi", "mpeg4", {"g": "12", "b": "600k"}, 320, 240, 180, 4, 256),
}


def _write(path: Path, form: Form, frames: list[Any], first: int) -> None:
    """Plays the frames forwards and backwards, so that there is no cut."""
    endless = frames + frames[-2:0:-1]
    with av.open(str(path), "w") as output:
        stream: Any = output.add_stream(form.codec, 30, form.options)
        stream.width, stream.height, stream.pix_fmt = form.width, form.height, "yuv420p"
        for number in range(form.frames):
            pixels = endless[(first + number) % len(endless)]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "yuv420p")))
        output.mux(stream.encode())


def prepare(original: Path, form: Form, root: Path) -> Path:
    """Class folders, in which a few videos stand under many names."""
    folder = root / f"video-{original.stem}-{form.codec}-{form.width}-{form.clips}"
    if folder.exists():
        return folder
    root.mkdir(parents=True, exist_ok=True)
    with av.open(str(original)) as container:
        sides = {"width": form.width, "height": form.height, "format": "yuv420p"}
        frames = [frame.to_ndarray(**sides) for frame in container.decode(video=0)]
    draft = Path(tempfile.mkdtemp(dir=root))
    for label in range(DISTINCT):
        first = draft / str(label) / f"0.{form.suffix}"
        first.parent.mkdir()
        _write(first, form, frames, label * len(frames) // DISTINCT)
        for number in range(1, form.clips // DISTINCT):
            os.link(first, first.with_stem(str(number)))
    return draft.rename(folder)
