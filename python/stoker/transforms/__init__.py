"""Transforms with torchvision v2's names, arguments and random distributions, run natively.

What torchvision lacks has Albumentations' name.
"""

from stoker.transforms._base import Transform as Transform
from stoker.transforms._choice import RandomApply as RandomApply
from stoker.transforms._choice import RandomChoice as RandomChoice
from stoker.transforms._choice import RandomOrder as RandomOrder
from stoker.transforms._colour import *  # noqa: F403
from stoker.transforms._compose import Compose as Compose
from stoker.transforms._crop import CenterCrop as CenterCrop
from stoker.transforms._crop import Pad as Pad
from stoker.transforms._crop import RandomCrop as RandomCrop
from stoker.transforms._detection import RandomIoUCrop as RandomIoUCrop
from stoker.transforms._detection import RandomZoomOut as RandomZoomOut
from stoker.transforms._detection import SanitizeBoundingBoxes as SanitizeBoundingBoxes
from stoker.transforms._effect import *  # noqa: F403
from stoker.transforms._filter import *  # noqa: F403
from stoker.transforms._flip import RandomHorizontalFlip as RandomHorizontalFlip
from stoker.transforms._flip import RandomVerticalFlip as RandomVerticalFlip
from stoker.transforms._geometry import *  # noqa: F403
from stoker.transforms._interpolation import InterpolationMode as InterpolationMode
from stoker.transforms._policy import *  # noqa: F403
from stoker.transforms._python import PIL as PIL
from stoker.transforms._python import Lambda as Lambda
from stoker.transforms._rescale import LetterBox as LetterBox
from stoker.transforms._rescale import LongestMaxSize as LongestMaxSize
from stoker.transforms._rescale import RandomResize as RandomResize
from stoker.transforms._rescale import RandomShortestSize as RandomShortestSize
from stoker.transforms._rescale import ScaleJitter as ScaleJitter
from stoker.transforms._rescale import SmallestMaxSize as SmallestMaxSize
from stoker.transforms._resize import RandomResizedCrop as RandomResizedCrop
from stoker.transforms._resize import Resize as Resize
from stoker.transforms._tensor import ConvertImageDtype as ConvertImageDtype
from stoker.transforms._tensor import Normalize as Normalize
from stoker.transforms._tensor import PILToTensor as PILToTensor
from stoker.transforms._tensor import ToDtype as ToDtype
from stoker.transforms._tensor import ToImage as ToImage
from stoker.transforms._tensor import ToPureTensor as ToPureTensor
from stoker.transforms._tensor import ToTensor as ToTensor
