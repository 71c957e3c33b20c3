"""Which names of the paper's census Stoker has a transform for."""

from dataclasses import dataclass

from bench.report import table


@dataclass(frozen=True)
class Claim:
    """One class that does the job by itself. A sequence of several is not claimed."""

    transform: str
    lacks: str = ""  # What makes the claim partial.


# Any other name is claimed by the class of that name, as Stoker takes Albumentations' names.
CLAIMS = {
    "AutoContrast": Claim("RandomAutocontrast"),
    "ChannelShuffle": Claim("RandomChannelPermutation"),
    "Equalize": Claim("RandomEqualize"),
    "Erasing": Claim("RandomErasing"),
    "GaussNoise": Claim("GaussianNoise"),
    "HorizontalFlip": Claim("RandomHorizontalFlip"),
    "InvertImg": Claim("RandomInvert"),
    "Perspective": Claim("RandomPerspective"),
    "PhotoMetricDistort": Claim("RandomPhotometricDistort"),
    "Posterize": Claim("RandomPosterize"),
    "Rotate": Claim("RandomRotation"),
    "ShiftScaleRotate": Claim("Affine"),
    "Solarize": Claim("RandomSolarize"),
    "ToGray": Claim("Grayscale"),
    "VerticalFlip": Claim("RandomVerticalFlip"),
    "AdditiveNoise": Claim("GaussianNoise", "uniform, Laplace and beta noise"),
    "CoarseDropout": Claim("CoarseDropout", "inpainting"),
    "Crop": Claim("Pad", "a box in coordinates; negative padding crops"),
    "CropAndPad": Claim("Pad", "random amounts, and resizing back"),
    "ImageCompression": Claim("JPEG", "WebP"),
    "Normalize": Claim("Normalize", "normalising by each image's own statistics"),
    "RandomScale": Claim("ScaleJitter", "a scale relative to the image's own size"),
    "RandomSizedCrop": Claim("RandomResizedCrop", "a crop chosen by its height in pixels"),
    "RandomSnow": Claim("RandomSnow", "the texture method"),
}


def claims(census: list[str]) -> dict[str, Claim | None]:
    """By name. A claim counts only if the Stoker that is installed has its class."""
    from stoker import transforms

    def exists(claim: Claim) -> bool:
        found = getattr(transforms, claim.transform, None)
        return isinstance(found, type) and issubclass(found, transforms.Transform)

    def best(name: str) -> Claim | None:
        listed = CLAIMS.get(name, Claim(name))
        candidates = [listed] if listed.transform == name else [Claim(name), listed]
        return next(filter(exists, candidates), None)

    return {name: best(name) for name in census}


def counts(found: dict[str, Claim | None]) -> dict[str, int]:
    claimed = [claim for claim in found.values() if claim]
    partial = sum(bool(claim.lacks) for claim in claimed)
    return {"full": len(claimed) - partial, "partial": partial, "none": len(found) - len(claimed)}


def parts(found: dict[str, Claim | None]) -> list[str]:
    number = counts(found)
    same = [name for name, claim in found.items() if claim == Claim(name)]
    rows = (
        [name, f"`{claim.transform}`", f"partial: lacks {claim.lacks}" if claim.lacks else "yes"]
        for name, claim in found.items()
        if claim and name not in same
    )
    return [
        "## Coverage",
        f"Of the {len(found)} AlbumentationsX transforms in the paper's census, Stoker has a class "
        f"for {number['full']}, a class that does part of the job for {number['partial']}, and "
        f"none for {number['none']}. A class counts if it does the same job, even with other "
        "arguments or formulas. The mapping is model-labelled, and the peers are not counted.",
        f"Under the same name: {', '.join(same)}.",
        table(("name", "in Stoker", "covered"), rows),
        f"Not covered: {', '.join(name for name, claim in found.items() if not claim)}.",
    ]
