"""The first half of an EfficientNet-B0, built from its maker's weights for ONNX Runtime.

Later layers describe objects in photographs. They cost more, and tell tissues apart no better.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from napari_cbal.core.arrays import Floats, Pixels

_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]  # Of ImageNet's pixels.
_SPREAD = 255 * np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
_BLOCKS_OF_STAGE = {1: 2, 2: 2, 3: 3}
_LEAST_VALUE = -0.4  # A little below the least that an activation can be.


class HalfEfficientNet:
    """Safe to call from several threads, and starts none."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(
            _Graph(weights).serialised(), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, pixels: Pixels) -> Floats:
        """For each RGB image, the root of the mean of each of the last layer's 480 channels."""
        images = (pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") - _MEAN) / _SPREAD
        (means,) = self._session.run(None, {"images": images})
        return np.asarray(np.sqrt(means[:, :, 0, 0] - _LEAST_VALUE))


class _Graph:
    """Layers are passed around by name. The weights have timm's names."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialised(self) -> bytes:
        first, last = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4)]
            for name in ("images", self._all_layers())
        )
        graph = helper.make_graph(self._nodes, "network", first, last, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _all_layers(self) -> str:
        layer = self._activate(self._convolve("images", "conv_stem", "bn1", stride=2))
        layer = self._activate(self._convolve(layer, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
        layer = self._gate(layer, "blocks.0.0")
        layer = self._convolve(layer, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
        for stage, count in _BLOCKS_OF_STAGE.items():
            layer = self._block(layer, f"blocks.{stage}.0", stride=2)
            for number in range(1, count):
                layer = self._node("Add", layer, self._block(layer, f"blocks.{stage}.{number}"))
        # The wide inside of a block describes tissue better than its narrow output does.
        return self._node("GlobalAveragePool", self._widen(layer, "blocks.4.0"))

    def _block(self, layer: str, block: str, stride: int = 1) -> str:
        wide = self._gate(self._widen(layer, block, stride), block)
        return self._convolve(wide, f"{block}.conv_pwl", f"{block}.bn3")

    def _widen(self, layer: str, block: str, stride: int = 1) -> str:
        layer = self._activate(self._convolve(layer, f"{block}.conv_pw", f"{block}.bn1"))
        return self._activate(self._convolve(layer, f"{block}.conv_dw", f"{block}.bn2", stride))

    def _gate(self, layer: str, block: str) -> str:
        """Squeeze and excitation: the whole image decides how much each channel counts."""
        means = self._node("GlobalAveragePool", layer)
        few = self._activate(self._convolve(means, f"{block}.se.conv_reduce"))
        gates = self._node("Sigmoid", self._convolve(few, f"{block}.se.conv_expand"))
        return self._node("Mul", layer, gates)

    def _activate(self, layer: str) -> str:
        return self._node("Mul", layer, self._node("Sigmoid", layer))

    def _convolve(self, layer: str, name: str, norm: str | None = None, stride: int = 1) -> str:
        """A convolution, with its batch normalisation folded in."""
        kernels = self._weights[f"{name}.weight"]
        if norm:
            gain, shift, mean, variance = (
                self._weights[f"{norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            factor = gain / np.sqrt(variance + 1e-3)
            kernels, bias = kernels * factor[:, None, None, None], shift - mean * factor
        else:
            bias = self._weights[f"{name}.bias"]
        inputs = layer, self._constant(kernels), self._constant(bias)
        groups = len(kernels) if name.endswith("conv_dw") else 1
        # It was trained in TensorFlow, which pads the bottom and the right first.
        return self._node(
            "Conv", *inputs, strides=[stride] * 2, group=groups, auto_pad="SAME_UPPER"
        )

    def _constant(self, values: Floats) -> str:
        name = f"constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"layer {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
