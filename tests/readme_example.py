"""Writes the shards that the README's first example names, here, and runs it as it stands."""

import io
import re
import tarfile
from pathlib import Path

import torch
from braceexpand import braceexpand
from PIL import Image

readme = (Path(__file__).parent.parent / "README.md").read_text()
example = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0]
shards = list(braceexpand(re.findall(r'stoker\.open\("(.*?)"', example)[0]))

# One grey picture a shard, whose level is its label.
for label, shard in enumerate(shards):
    jpeg = io.BytesIO()
    Image.new("RGB", (64, 48), (label,) * 3).save(jpeg, "JPEG", quality=100)
    with tarfile.open(shard, "w") as archive:
        for extension, content in (("jpg", jpeg.getvalue()), ("cls", b"%d" % label)):
            member = tarfile.TarInfo(f"{label}.{extension}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

names = {}
exec(example, names)

images, labels = names["images"], names["labels"]
assert images.shape == (len(shards), 3, 224, 224)
assert sorted(labels.tolist()) == list(range(len(shards)))
mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
torch.testing.assert_close(images.mean(dim=(2, 3)), (labels[:, None] / 255 - mean) / deviation)
