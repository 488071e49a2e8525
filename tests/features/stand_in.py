"""A narrow EfficientNet with random weights, run in plain NumPy, so that tests need no download."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from tests.features.test_extractor import regions

PIXELS = regions(6, 80)
NARROW, WIDE = 8, 16


def _patches(images, side, stride):
    """Padded as TensorFlow does it, for images of an even size."""
    missing = side - stride
    pad = (missing // 2, missing - missing // 2)
    padded = np.pad(images, [(0, 0), pad, pad, (0, 0)])
    return sliding_window_view(padded, (side, side), axis=(1, 2))[:, ::stride, ::stride]


def _swish(values):
    return values * expit(values)


@cache
def weights_and_features():
    """Each normalisation gets the statistics of PIXELS, as it would in training."""
    random, weights = np.random.default_rng(0), {}

    def drawn(name, *shape):
        return weights.setdefault(name, random.standard_normal(shape, np.float32))

    def normalised(output, norm):
        mean, variance = output.mean((0, 1, 2)), output.var((0, 1, 2))
        gain, shift = random.uniform(0.3, 1, (2, len(mean))).astype(np.float32)
        parts = {"weight": gain, "bias": shift, "running_mean": mean, "running_var": variance}
        weights.update({f"{norm}.{part}": values for part, values in parts.items()})
        return (output - mean) / np.sqrt(variance + 1e-3) * gain + shift

    def mixed(images, name, channels, side=1, stride=1):
        kernels = drawn(f"{name}.weight", channels, images.shape[-1], side, side)
        return np.tensordot(_patches(images, side, stride), kernels, [(3, 4, 5), (1, 2, 3)])

    def filtered(images, block, norm, side, stride):
        kernels = drawn(f"{block}.conv_dw.weight", images.shape[-1], 1, side, side)[:, 0]
        output = (_patches(images, side, stride) * kernels).sum((4, 5))
        return _swish(normalised(output, f"{block}.{norm}"))

    def gated(images, block):
        gates = images.mean((1, 2), keepdims=True)
        for step, channels, then in ("reduce", 4, _swish), ("expand", images.shape[-1], expit):
            name = f"{block}.se.conv_{step}"
            gates = then(mixed(gates, name, channels) + drawn(f"{name}.bias", channels))
        return images * gates

    def widened(images, block, channels, side, stride):
        wide = _swish(normalised(mixed(images, f"{block}.conv_pw", channels), f"{block}.bn1"))
        return filtered(wide, block, "bn2", side, stride)

    mean, spread = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    images = ((PIXELS / 255 - mean) / spread).astype(np.float32)
    images = _swish(normalised(mixed(images, "conv_stem", WIDE, 3, 2), "bn1"))
    images = gated(filtered(images, "blocks.0.0", "bn1", 3, 1), "blocks.0.0")
    images = normalised(mixed(images, "blocks.0.0.conv_pw", NARROW), "blocks.0.0.bn2")
    for stage, count, side in (1, 2, 3), (2, 2, 5), (3, 3, 3):
        for number in range(count):
            block = f"blocks.{stage}.{number}"
            wide = gated(widened(images, block, WIDE, side, 1 if number else 2), block)
            output = normalised(mixed(wide, f"{block}.conv_pwl", NARROW), f"{block}.bn3")
            images = images + output if number else output
    return weights, np.sqrt(widened(images, "blocks.4.0", 480, 5, 1).mean((1, 2)) + 0.4)
