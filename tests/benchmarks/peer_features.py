"""Features as they are usually computed with other libraries, to measure ours against."""

import cv2
import mahotas
import numpy as np
from skimage.color import rgb2hed

WAVELENGTHS_PX = (2.5, 4, 6, 9, 14)
GABOR_BANK = [
    [
        cv2.getGaborKernel((15, 15), 0.56 * wavelength, angle, wavelength, 1, 0, cv2.CV_32F)
        for angle in np.arange(4) * np.pi / 4
    ]
    for wavelength in WAVELENGTHS_PX
]


def baseline_features(pixels):
    """148 features for each RGB image of `pixels`, with mahotas and OpenCV.

    Eight intensity statistics of red, green, blue, haematoxylin and eosin; and, of grey and the
    two stains, 13 Haralick features at two distances and the mean and spread over orientations of
    the Gabor energy at five scales.
    """
    return np.array([_baseline(image) for image in pixels], np.float32)


def nyxus_features(pixels):
    """Nyxus's intensity, co-occurrence and Gabor features, of grey alone."""
    from nyxus import Nyxus  # Not every platform has it.

    grey = np.array([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in pixels], np.uint32)
    nyxus = Nyxus(["*ALL_INTENSITY*", "*ALL_GLCM*", "GABOR"], n_feature_calc_threads=1)
    return nyxus.featurize(grey, np.ones_like(grey))


def _baseline(image):
    stains = rgb2hed(image)[..., :2].transpose(2, 0, 1)
    stains = np.clip(stains * np.array([1275, 2550])[:, None, None], 0, 255).astype(np.uint8)
    features = [_intensity(np.concatenate([image.transpose(2, 0, 1), stains]))]
    for plane in (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), *stains):
        features += [
            mahotas.features.haralick(plane >> 4, distance=distance, return_mean=True)
            for distance in (1, 3)
        ]
        features.append(_gabor(plane))
    return np.concatenate(features)


def _intensity(planes):
    values = planes.reshape(len(planes), -1).astype(np.float32)
    mean, sd = values.mean(1), values.std(1)
    scores = (values - mean[:, None]) / (sd[:, None] + 1e-6)
    percentiles = np.percentile(values, (5, 25, 50, 75, 95), axis=1)
    return np.concatenate([mean, sd, (scores * scores * scores).mean(1), *percentiles])


def _gabor(plane):
    centred = plane.astype(np.float32) - np.float32(plane.mean())
    energy = [[cv2.norm(cv2.filter2D(centred, -1, one)) for one in scale] for scale in GABOR_BANK]
    energy = np.log1p(np.array(energy) / len(plane))
    return np.concatenate([energy.mean(1), energy.std(1)])
