"""Apply a scanner's ICC profile, which says what colours its numbers stand for."""

import hashlib
import io
import threading

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageCms

from napari_cbal.core.arrays import Pixels
from napari_cbal.slides.slide import Slide


def in_srgb(slide: Slide, pixels: Pixels) -> Pixels:
    """The slide's RGB pixels, of any shape. Without a usable profile they count as sRGB already."""
    if not pixels.size or (transform := _transform_of(slide)) is None:
        return pixels
    image = Image.fromarray(pixels.reshape(-1, pixels.shape[-2], 3))
    return np.array(transform.apply(image)).reshape(pixels.shape)


@cached(LRUCache(1024), lambda slide: slide.version, threading.Lock())
def _transform_of(slide: Slide) -> ImageCms.ImageCmsTransform | None:
    with slide.reading():
        profile = slide.source.read_profile()
    return _transform(profile) if profile else None


# A scanner puts the same profile, of up to 13 MB, into each of its slides.
@cached(LRUCache(8), lambda profile: hashlib.sha256(profile).digest(), threading.Lock())
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    try:
        if ImageCms.getProfileDescription(io.BytesIO(profile)).startswith("sRGB"):
            return None
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, "RGB", "RGB")
    except ImageCms.PyCMSError:  # Damaged, or for grey. Standard colours do most of its work.
        return None
