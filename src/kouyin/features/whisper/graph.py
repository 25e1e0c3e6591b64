"""Building the ONNX graph of a Whisper encoder's first layers, straight from their weights."""

import hashlib
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from kouyin.arrays import Array, Arrays
from kouyin.features.whisper.log_mel import mel_filters

_FUSED = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}
# x86 without VNNI adds pairs of 8-bit products in 16 bits, which full-range weights overflow.
_WEIGHT_PEAK = 63
# A quarter of the neurons in whisper-small's lower layers do next to nothing. Their weights set
# them apart: they are weaker than this share of a strong neuron's.
_DEAD = 0.15


def from_checkpoint(tensor: Callable[[str], Array], layers: int, *, prune: bool = True) -> Arrays:
    """The weights that `build` takes: every matrix is (outputs, inputs), and has a bias."""
    weights = {"embed_positions.weight": tensor("embed_positions.weight")}

    def keep(name: str, matrix: Array, bias: Array) -> None:
        weights.update({f"{name}.weight": matrix, f"{name}.bias": bias})

    def pair(name: str) -> tuple[Array, Array]:
        return tensor(f"{name}.weight"), tensor(f"{name}.bias")

    for name in ("conv1", "conv2"):
        kernel, bias = pair(name)
        keep(name, kernel.transpose(0, 2, 1).reshape(len(kernel), -1), bias)
    for layer in (f"layers.{index}" for index in range(layers)):
        for name in (f"{layer}.self_attn_layer_norm", f"{layer}.final_layer_norm"):
            keep(name, *pair(name))
        (q, q_bias), (v, v_bias) = (pair(f"{layer}.self_attn.{part}_proj") for part in "qv")
        matrix = np.concatenate([q, tensor(f"{layer}.self_attn.k_proj.weight"), v])
        keep(f"{layer}.qkv", matrix, np.concatenate([q_bias, np.zeros_like(q_bias), v_bias]))
        keep(f"{layer}.out_proj", *pair(f"{layer}.self_attn.out_proj"))
        (inward, inward_bias), (outward, bias) = pair(f"{layer}.fc1"), pair(f"{layer}.fc2")
        strength = np.linalg.norm(inward, axis=1) * np.linalg.norm(outward, axis=0)
        dead = strength < _DEAD * np.percentile(strength, 90)
        # A handful are no such crowd, but the weakest of the living.
        alive = ~dead | (dead.mean() < 0.05) | (not prune)
        keep(f"{layer}.fc1", inward[alive], inward_bias[alive])
        keep(f"{layer}.fc2", outward[:, alive], bias)
    return weights


def build(weights: Arrays, heads: int, *, taps: bool = False, exact: bool = False) -> bytes:
    """A graph from `power`, (2 x frames, 201), to `frames`, (frames, width). Nothing is padded.

    With `taps`, it stops after `depth` layers, and gives `layer1`, `layer2`... as (1, frames,
    width). Unless it is `exact`, it works in integers.
    """
    graph = _Graph(weights, exact)
    x = graph.convolve(graph.convolve(graph.log_mel("power"), "conv1", 1), "conv2", 2)
    length, positions = graph.op("Shape", x, start=1, end=2), weights["embed_positions.weight"]
    x = graph.op("Add", x, graph.op("Slice", positions, _ints(0), length))
    inputs, outputs = [_floats("power", 2)], []
    for layer in range(sum(name.endswith("qkv.bias") for name in weights)):
        start = len(graph.nodes)
        y = graph.op("Add", x, graph.attend(x, f"layers.{layer}", heads))
        y = graph.op("Add", y, graph.feed_forward(y, f"layers.{layer}"))
        x = graph.if_deeper_than(layer, start, x, y) if taps else y
        outputs.append(_floats(x, 3))
    if taps:
        inputs.append(helper.make_tensor_value_info("depth", TensorProto.INT64, []))
    else:
        graph.nodes.append(helper.make_node("Squeeze", [x, graph.constant(_ints(0))], ["frames"]))
        outputs = [_floats("frames", 2)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "whisper", inputs, outputs, graph.constants),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
    ).SerializeToString()


def from_graph(graph: bytes) -> tuple[Arrays, int]:
    """The weights of a graph without taps, rounded and pruned as they are there, and its heads."""
    parsed = ModelProto.FromString(graph).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in parsed.initializer}
    # Leaving out indices and scalars, the constants stand in the order in which `build` uses them.
    values = iter([c for c in constants.values() if c.dtype != np.int64 and c.ndim][1:])
    weights = {}

    def take(name: str) -> None:
        matrix = next(values)
        weights[f"{name}.weight"] = (matrix * next(values) if matrix.dtype == np.int8 else matrix).T
        weights[f"{name}.bias"] = next(values)

    take("conv1")
    take("conv2")
    weights["embed_positions.weight"] = next(values)
    heads = [node.attribute[0].i for node in parsed.node if node.op_type == "MultiHeadAttention"]
    for layer in range(len(heads)):
        for part in ("self_attn_layer_norm", "qkv", "out_proj", "final_layer_norm", "fc1", "fc2"):
            take(f"layers.{layer}.{part}")
        weights[f"layers.{layer}.fc2.bias"] = next(values)
    return weights, heads[0]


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


def _floats(name: str, axes: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(
        name, TensorProto.FLOAT, [f"{name}_rows", None] if axes == 2 else [1, None, None]
    )


class _Graph:
    def __init__(self, weights: Arrays, exact: bool) -> None:
        self.weights, self.exact, self.names = weights, exact, map("n{}".format, count())
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output, domain = next(self.names), "com.microsoft" if kind in _FUSED else ""
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def log_mel(self, power: str) -> str:
        filters = mel_filters(self.weights["conv1.weight"].shape[1] // 3)
        mel = self.op("Max", self.op("MatMul", power, filters), _float(1e-10))
        log = self.op("Div", self.op("Log", mel), _float(4 * np.log(10)))
        log = self.op("Max", log, self.op("Sub", self.op("ReduceMax", log), _float(2)))
        return self.op("Unsqueeze", self.op("Add", log, _float(1)), _ints(0))

    def linear(self, x: str, name: str, bias: Array | None = None) -> str:
        """A matrix of low rank has a first factor, `down`."""
        if (down := self.weights.get(f"{name}.down")) is not None:
            x = self.multiply(x, down, np.zeros(len(down), np.float32))
        matrix, own_bias = self._parameters(name)
        return self.multiply(x, matrix, own_bias if bias is None else bias, exact=name == "conv1")

    def multiply(self, x: str, matrix: Array, bias: Array, *, exact: bool = False) -> str:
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
        return self.op("Gelu", self.linear(self.op("Concat", *taps, axis=2), name))

    def normalise(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self._parameters(name))

    def attend(self, x: str, layer: str, heads: int) -> str:
        joined = self.linear(self.normalise(x, f"{layer}.self_attn_layer_norm"), f"{layer}.qkv")
        parts = [f"{joined}{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [joined], parts, axis=2))
        next(self.names)  # the pinned fingerprints number every node
        mixed = self.op("MultiHeadAttention", *parts, num_heads=heads)
        return self.linear(mixed, f"{layer}.out_proj")

    def feed_forward(self, x: str, layer: str) -> str:
        x, bias = self.normalise(x, f"{layer}.final_layer_norm"), self.weights[f"{layer}.fc2.bias"]
        x = self.op("Gelu", self.linear(x, f"{layer}.fc1"))
        # A few frames are huge here. One scale for all frames would round the rest to nothing.
        peak = self.op("Max", self.op("ReduceMax", x, axes=[2]), _float(1))
        x = self.linear(self.op("Div", x, peak), f"{layer}.fc2", np.zeros_like(bias))
        return self.op("Add", self.op("Mul", x, peak), bias)

    def if_deeper_than(self, layers: int, start: int, x: str, y: str) -> str:
        """Run the nodes from `start` on, which lead from `x` to `y`, only if `depth` asks."""
        run = helper.make_graph(self.nodes[start:], "run", [], [_floats(y, 3)])
        same = _floats(self.op("Identity", x), 3)
        skip = helper.make_graph(self.nodes[-1:], "skip", [], [same])
        del self.nodes[start:]
        wanted, output = (
            self.op("Greater", "depth", np.array(layers, np.int64)),
            f"layer{layers + 1}",
        )
        self.nodes.append(
            helper.make_node("If", [wanted], [output], then_branch=run, else_branch=skip)
        )
        return output

    def _parameters(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
