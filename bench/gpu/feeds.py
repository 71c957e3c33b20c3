"""The train recipe from a class folder to float32 batches on the GPU, by each loader."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.io import ImageReadMode, decode_jpeg, read_file
from torchvision.transforms import v2

from bench.job import MEAN, SIZE, STD, Job, geometry
from bench.loaders import stoker, torch_common

Batches = Iterator[tuple[torch.Tensor, torch.Tensor]]
ENDLESS = 2**40


def stoker_loader(job: Job) -> Any:
    decode = "gpu" if job.loader == "stoker_nvjpeg" else "cpu"
    return stoker.make_loader(replace(job, options={"device": "cuda", "decode": decode}))


def _stoker(job: Job) -> Batches:
    return itertools.chain.from_iterable(itertools.repeat(stoker_loader(job)))


def _endless(dataset: ImageFolder, job: Job, **options: Any) -> DataLoader[Any]:
    sampler = RandomSampler(dataset, num_samples=ENDLESS)
    return DataLoader(dataset, job.batch_size, sampler=sampler, num_workers=job.threads, **options)


def _uploaded(loader: DataLoader[Any]) -> Batches:
    """On a stream of its own and a batch ahead, so that the copy overlaps the model's work."""
    stream, ahead = torch.cuda.Stream(), None
    for batch in loader:
        torch.cuda.current_stream().wait_stream(stream)
        ready = ahead
        with torch.cuda.stream(stream):
            ahead = tuple(each.to("cuda", non_blocking=True) for each in batch)
        if ready is not None:
            for each in ready:
                each.record_stream(torch.cuda.current_stream())
            yield ready


def _normalizer() -> Callable[[torch.Tensor], torch.Tensor]:
    scale, offset = torch_common.SCALE.cuda(), torch_common.OFFSET.cuda()
    return lambda images: torch.addcmul(offset, images, scale)


def _pillow(job: Job) -> Batches:
    conversion = [transforms.ToTensor(), transforms.Normalize(MEAN, STD, inplace=True)]
    transform = transforms.Compose(geometry(transforms, job.recipe) + conversion)
    return _uploaded(_endless(ImageFolder(job.paths[0], transform), job, pin_memory=True))


def _torchvision_io(job: Job) -> Batches:
    transform, normalize = torch_common.uint8_transform(job.recipe), _normalizer()
    dataset = ImageFolder(job.paths[0], transform, loader=torch_common.decode)
    for images, labels in _uploaded(_endless(dataset, job, pin_memory=True)):
        yield normalize(images), labels


def _draw_crop(encoded: torch.Tensor) -> tuple[torch.Tensor, list[int]]:

    crop = v2.RandomResizedCrop(SIZE)
    header = Image.open(BytesIO(encoded.numpy().tobytes()))
    return encoded, [*crop.get_params(header, crop.scale, crop.ratio)]


def _joined(samples: list[Any]) -> tuple[Any, ...]:
    """One tensor for all the files, as each would cost a descriptor and a mapping."""
    pairs, labels = zip(*samples, strict=True)
    files, crops = zip(*pairs, strict=True)
    return torch.cat(files), list(map(len, files)), crops, torch.tensor(labels)


def _torchvision_nvjpeg(job: Job) -> Batches:
    dataset, normalize = ImageFolder(job.paths[0], _draw_crop, loader=read_file), _normalizer()
    for files, sizes, crops, labels in _endless(dataset, job, collate_fn=_joined):
        decoded = decode_jpeg(list(files.split(sizes)), ImageReadMode.RGB, device="cuda")
        resized = [
            torch.nn.functional.interpolate(
                image[None, :, top : top + height, left : left + width].float(),
                (SIZE, SIZE),
                mode="bilinear",
                antialias=True,
            )
            for image, (top, left, height, width) in zip(decoded, crops, strict=True)
        ]
        images = torch.cat(resized)
        flipped = torch.rand(len(images), 1, 1, 1, device="cuda") < 0.5
        yield normalize(images.where(~flipped, images.flip(3))), labels.cuda()


def _dali(job: Job) -> Batches:
    from nvidia.dali.plugin.pytorch import DALIGenericIterator

    from bench.loaders.dali import on_gpu

    for (batch,) in DALIGenericIterator(on_gpu(job), ["images", "labels"]):
        yield batch["images"], batch["labels"].cuda().view(-1).long()


FEEDS: dict[str, Callable[[Job], Batches]] = {
    "stoker": _stoker,
    "stoker_nvjpeg": _stoker,
    "pillow": _pillow,
    "torchvision_io": _torchvision_io,
    "torchvision_nvjpeg": _torchvision_nvjpeg,
    "dali": _dali,
}
