"""Building the ONNX graph of a Whisper encoder's first layers, straight from their weights."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from kouyin.arrays import Array
from kouyin.features.whisper.log_mel import mel_filters

_FUSED = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}
# x86 without VNNI adds pairs of 8-bit products in 16 bits, which full-range weights overflow.
_WEIGHT_PEAK = 63
# A quarter of the neurons in whisper-small's lower layers do next to nothing. Their weights set
# them apart: they are weaker than this share of a strong neuron's.
_DEAD = 0.15


def build(
    weight: Callable[[str], Array], layers: int, heads: int, *, exact: bool = False
) -> ModelProto:
    """A graph from `power`, (2 x frames, 201), to `frames`, (frames, width). Nothing is padded.

    Unless it is `exact`, it works in integers and leaves dead neurons out.
    """
    graph = _Graph(weight, exact)
    x = graph.convolve(graph.convolve(graph.log_mel("power"), "conv1", 1), "conv2", 2)
    count = graph.op("Shape", x, start=1, end=2)
    x = graph.op("Add", x, graph.op("Slice", weight("embed_positions.weight"), _ints(0), count))
    for layer in range(layers):
        x = graph.op("Add", x, graph.attend(x, f"layers.{layer}", heads))
        x = graph.op("Add", x, graph.feed_forward(x, f"layers.{layer}"))
    graph.nodes.append(helper.make_node("Squeeze", [x, graph.constant(_ints(0))], ["frames"]))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [f"{name}_rows", None])]
        for name in ("power", "frames")
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "whisper", ends[0], ends[1], graph.constants),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
    )


def fingerprint(graph: bytes) -> str:
    """A digest that is the same wherever the graph was built, or "" if it cannot be read."""
    digest = hashlib.sha256()
    try:
        parsed = ModelProto.FromString(graph).graph
        for node in parsed.node:
            digest.update(
                repr([node.op_type, *node.input, *(a.i for a in node.attribute)]).encode()
            )
        for index, values in enumerate(map(numpy_helper.to_array, parsed.initializer)):
            # The first holds the mel filters, whose last digits depend on the machine's `exp`.
            digest.update((values if index else values.round(6) + 0).tobytes())
    except Exception:  # damage shows as errors of protobuf, ONNX or NumPy
        return ""
    return digest.hexdigest()[:32]


def _ints(*values: int) -> Array:
    return np.array(values, np.int64)


def _float(value: float) -> Array:
    return np.array(value, np.float32)


class _Graph:
    def __init__(self, weight: Callable[[str], Array], exact: bool) -> None:
        self.weight, self.exact = weight, exact
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output, domain = f"n{len(self.nodes)}", "com.microsoft" if kind in _FUSED else ""
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def log_mel(self, power: str) -> str:
        filters = mel_filters(self.weight("conv1.weight").shape[1])
        mel = self.op("Max", self.op("MatMul", power, filters), _float(1e-10))
        log = self.op("Div", self.op("Log", mel), _float(4 * np.log(10)))
        log = self.op("Max", log, self.op("Sub", self.op("ReduceMax", log), _float(2)))
        return self.op("Unsqueeze", self.op("Add", log, _float(1)), _ints(0))

    def linear(self, x: str, matrix: Array, bias: Array, *, exact: bool = False) -> str:
        """`matrix` is (outputs, inputs)."""
        if exact or self.exact:
            return self.op("Add", self.op("MatMul", x, matrix.T), bias)
        scale = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _WEIGHT_PEAK
        whole = np.rint(matrix.T / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, whole, scale, "", bias)

    def convolve(self, x: str, name: str, stride: int) -> str:
        """A convolution three frames wide, as one matrix product."""
        padded = self.op("Pad", x, _ints(0, 1, 0, 0, 1, 0))
        taps = [
            self.op("Slice", padded, _ints(start), _ints(end), _ints(1), _ints(stride))
            for start, end in enumerate((-2, -1, 2**31))
        ]
        kernel = self.weight(f"{name}.weight").transpose(0, 2, 1)
        joined, matrix = self.op("Concat", *taps, axis=2), kernel.reshape(len(kernel), -1)
        out = self.linear(joined, matrix, self.weight(f"{name}.bias"), exact=stride == 1)
        return self.op("Gelu", out)

    def normalise(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self._parameters(name))

    def attend(self, x: str, layer: str, heads: int) -> str:
        name = f"{layer}.self_attn"
        matrix = np.concatenate([self.weight(f"{name}.{part}_proj.weight") for part in "qkv"])
        q_bias, v_bias = self.weight(f"{name}.q_proj.bias"), self.weight(f"{name}.v_proj.bias")
        bias = np.concatenate([q_bias, np.zeros_like(q_bias), v_bias])
        joined = self.linear(self.normalise(x, f"{name}_layer_norm"), matrix, bias)
        parts = [f"{joined}{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [joined], parts, axis=2))
        mixed = self.op("MultiHeadAttention", *parts, num_heads=heads)
        return self.linear(mixed, *self._parameters(f"{name}.out_proj"))

    def feed_forward(self, x: str, layer: str) -> str:
        x = self.normalise(x, f"{layer}.final_layer_norm")
        inward, inward_bias = self._parameters(f"{layer}.fc1")
        outward, bias = self._parameters(f"{layer}.fc2")
        strength = np.linalg.norm(inward, axis=1) * np.linalg.norm(outward, axis=0)
        dead = strength < _DEAD * np.percentile(strength, 90)
        # A handful are no such crowd, but the weakest of the living.
        alive = ~dead | (dead.mean() < 0.05) | self.exact
        x = self.op("Gelu", self.linear(x, inward[alive], inward_bias[alive]))
        # A few frames are huge here. One scale for all frames would round the rest to nothing.
        peak = self.op("Max", self.op("ReduceMax", x, axes=[2]), _float(1))
        x = self.linear(self.op("Div", x, peak), outward[:, alive], np.zeros_like(bias))
        return self.op("Add", self.op("Mul", x, peak), bias)

    def _parameters(self, name: str) -> tuple[Array, Array]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
