"""Any picture of a wall as a PNG, on which to find its corners."""

import math
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, PngImagePlugin

from geofacade.errors import InputError
from geofacade.facades.colours import coloured
from geofacade.facades.files.opening import Kind, open_frames
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.subject import reduced
from geofacade.files import begins_with, check_replaceable, replacing
from geofacade.jobs.options import PathLike, as_path

_SIDE_PX = 2048
_MARK = "geofacade preview"


@dataclass(frozen=True)
class Preview:
    """A PNG, and the size of the picture in the pixels that `corners` counts."""

    path: Path
    kind: str
    width: int
    height: int


def preview(image: PathLike, output: PathLike, *, kind: Kind = "auto") -> Preview:
    """Draw a thermogram of any format in false colours, or a photograph upright, at up to 2,048 pixels.

    Parameters
    ----------
    image, kind
        One picture, as for `facade`.
    output
        The PNG.

    Returns
    -------
    Preview
        The file, what the picture is, and its own size.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    source, target = as_path(image), as_path(output)
    if target.suffix.lower() != ".png":
        raise InputError(f"{target} is not the name of a PNG. Give one that ends in .png.")
    check_replaceable(target, "a preview", begins_with(_MARK.encode()))
    (picture,) = open_frames([[source]], [source], Reading(), kind)
    factor = min(math.ceil(max(picture.size) / _SIDE_PX), min(picture.size))
    (notes := PngImagePlugin.PngInfo()).add_text("Software", _MARK)
    with replacing(target) as partial:
        Image.fromarray(coloured(reduced(picture, factor))[..., ::-1]).save(partial, "PNG", pnginfo=notes)
    return Preview(target, picture.kind, *picture.shown_size or picture.size)
