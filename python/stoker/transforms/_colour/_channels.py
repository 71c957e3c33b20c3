"""Colour spaces, and changes to whole channels."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence, bounds, number, one_of, whole
from stoker._program import Program
from stoker.transforms._base import LONGEST_SIDE, Sometimes, Transform
from stoker.transforms._counterparts import stands_for_torchvision

# In the order of colour_space, in transform/colour/spaces.c.
_SPACES = ("RGB", "BGR", "GRAY", "YUV", "HSV")


class ConvertColor(Transform):
    """Converts among "RGB", "BGR", "GRAY", "YUV" and "HSV", as OpenCV's cvtColor does.

    A turn of hue is 180 for uint8, 360 for float32 and 65535 for uint16.
    """

    def __init__(self, source: str, target: str) -> None:
        self.source = one_of("source", source, _SPACES)
        self.target = one_of("target", target, _SPACES)
        self._needs_white = not {source, target}.isdisjoint(("YUV", "HSV"))

    def _emit(self, program: Program) -> None:
        program.add("convert_colour", _SPACES.index(self.source), _SPACES.index(self.target))


@stands_for_torchvision("num_output_channels")
class Grayscale(Transform):
    """Turns the image grey, in 1 channel or in 3 equal ones."""

    def __init__(self, num_output_channels: int = 1) -> None:
        channels = whole("num_output_channels", num_output_channels)
        self.num_output_channels = one_of("num_output_channels", channels, (1, 3))

    def _emit(self, program: Program) -> None:
        program.add("grey", self.num_output_channels)


@stands_for_torchvision("p")
class RandomGrayscale(Sometimes):
    """Turns the image grey, with probability `p`. It keeps its number of channels."""

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("grey", 0)


@stands_for_torchvision()
class RGB(Transform):
    """Gives three channels: it repeats grey, and leaves alpha out."""

    def _emit(self, program: Program) -> None:
        program.add("rgb")


class ToSepia(Sometimes):
    """Tints an RGB image brown. A grey image stays as it is."""

    _needs_white = True

    def _emit_applied(self, program: Program) -> None:
        program.add("sepia")


@stands_for_torchvision()
class RandomChannelPermutation(Transform):
    """Puts the channels in a random order."""

    def _emit(self, program: Program) -> None:
        program.add("shuffle_channels")


class ChannelDropout(Sometimes):
    """Sets random channels to `fill`, a level of the image's dtype. At least one must remain."""

    def __init__(
        self, channel_drop_range: Sequence[int] = (1, 1), fill: float = 0, p: float = 0.5
    ) -> None:
        bounds("channel_drop_range", channel_drop_range)
        self.channel_drop_range = tuple(
            whole("channel_drop_range", count, 1, LONGEST_SIDE)
            for count in as_sequence(channel_drop_range)
        )
        self.fill = number("fill", fill)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("drop_channels", *self.channel_drop_range, self.fill)
