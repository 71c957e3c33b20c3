"""Records what the loaders of unchanged scripts hand over, in every process of a job."""

import hashlib
import json
import os
import time
from pathlib import Path

import stoker

# A rank that was to be killed ends by itself, if the test that watched it is gone.
STALL_SECONDS = 300


def describe(batch):
    """A digest of each sample's pixels and label."""
    images, labels = batch
    return [
        f"{int(label)}:{hashlib.sha1(image.numpy().tobytes()).hexdigest()}"
        for image, label in zip(images, labels, strict=True)
    ]


def watch():
    """Each rank notes its batches in WATCH_FOLDER, and stalls after WATCH_STALL training steps."""
    folder, stall = Path(os.environ["WATCH_FOLDER"]), int(os.environ["WATCH_STALL"])
    unwatched = stoker.Loader.__iter__
    steps = 0

    def watched(loader):
        nonlocal steps
        state = loader.state_dict()
        training = state["order"] == "shuffled"
        for batch in unwatched(loader):
            if training and steps == stall:
                (folder / f"stalled-{loader.rank}").touch()
                time.sleep(STALL_SECONDS)
                os._exit(1)
            steps += training
            with (folder / f"{'train' if training else 'val'}-{loader.rank}").open("a") as file:
                print(json.dumps(describe(batch)), file=file)
            yield batch

    stoker.Loader.__iter__ = watched


def recorded(folder, name):
    """By rank, then by step."""
    files = sorted(folder.glob(f"{name}-*"))
    return [[json.loads(line) for line in file.read_text().splitlines()] for file in files]
