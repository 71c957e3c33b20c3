"""A batch's images as the engine packs them for a GPU; see stoker_parcel in stoker.h."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._pixels import CARRIERS

_FORM = np.dtype([("sides", "<i4", 3), ("dtype", "<i4"), ("channels_first", "?"), ("planar", "?")])
PARCEL = np.dtype([("contents", "<u8"), ("form", _FORM), ("padding", "V6")])


def sides_of_parcel(parcel: np.void) -> tuple[int, int]:
    height, width, _ = parcel["form"]["sides"].tolist()
    return height, width


@dataclass(eq=False)
class Parcels:
    """Stands for a field's value until that is on the device."""

    listed: NDArray[np.void]
    may_stack: bool
    is_mask: bool  # one of a single channel has no axis for it
    cast: str | None
    mixed: bool

    @property
    def stacked(self) -> bool:
        forms = self.listed["form"]
        return self.may_stack and bool((forms == forms[0]).all())

    def stand_ins(self) -> list[NDArray[Any]]:
        """Arrays without memory, of the images' shapes and dtypes."""
        images = [
            (np.broadcast_to(CARRIERS[dtype].type(), sides), channels_first)
            for sides, dtype, channels_first, _ in self.listed["form"].tolist()
        ]
        return [image.transpose(2, 0, 1) if first else image for image, first in images]
