"""The colours of a labelled picture."""

import io

from PIL import Image, ImageOps

from geofacade.labels.photos import Photo


def as_rgb(photo: Photo) -> Image.Image:
    """Decode a picture upright, as labelling tools show it. Its errors are for `blaming`."""
    if photo.picture is None:
        raise ValueError("the picture was not found in or beside the folder of its labels")
    with Image.open(io.BytesIO(photo.picture) if isinstance(photo.picture, bytes) else photo.picture) as image:
        if image.mode in ("I", "I;16", "F"):
            raise ValueError("it has more than 8 bits, so it is no plain photograph")
        return ImageOps.exif_transpose(image).convert("RGB")
