"""Cheaper weights: on speech, few directions into or out of a matrix matter to the frames.

recipes/encoder_bases.py learns those directions as pairs of thin matrices, such that
x @ down.T @ up stands in for x. Only they are shipped; the weights are the user's own copy.
"""

import numpy as np

from kouyin.arrays import Array, Arrays


def reduced(weights: Arrays, bases: Arrays) -> Arrays:
    """`weights` with fewer neurons, narrower heads, and matrices as two thin factors.

    The work is in double precision, so that every machine rounds it to the same integers.
    """
    pairs = {
        key: bases[key] * bases[f"{key}.step"].astype(float)
        for key in bases
        if f"{key}.step" in bases
    }
    weights = dict(weights)
    for layer in [key.removesuffix(".qkv.bias") for key in weights if key.endswith(".qkv.bias")]:
        kept = bases.get(f"{layer}.neurons", slice(None))
        weights[f"{layer}.fc2.weight"] = weights[f"{layer}.fc2.weight"][:, kept]
        for key in (f"{layer}.fc1.weight", f"{layer}.fc1.bias"):
            weights[key] = weights[key][kept]
        if f"{layer}.keys" in pairs:
            _narrow_heads(weights, layer, pairs[f"{layer}.keys"], pairs[f"{layer}.values"])
    for name, (down, up) in pairs.items():
        if (matrix := weights.get(f"{name}.weight")) is not None:
            # A pair lies on the side that has the model's width: the input, for these two.
            widens = name.endswith(("qkv", "fc1"))
            factors = (down, matrix @ up.T) if widens else (down @ matrix, up.T)
            weights[f"{name}.down"], weights[f"{name}.weight"] = factors
    return {key: values.astype(np.float32) for key, values in weights.items()}


def _narrow_heads(weights: Arrays, layer: str, keys: Array, values: Array) -> None:
    """`keys` and `values` are (down and up, heads, new size, old size)."""

    def by_head(maps: Array, rows: Array) -> Array:
        mapped = maps @ rows.reshape(len(maps), maps.shape[2], -1)
        return mapped.reshape(-1, *rows.shape[1:])

    # Attention divides by the root of a head's size, which must seem unchanged.
    queries = keys[1] * np.sqrt(keys.shape[2] / keys.shape[3])
    for key in (f"{layer}.qkv.weight", f"{layer}.qkv.bias"):
        weights[key] = by_head(np.concatenate([queries, keys[0], values[0]]), weights[key])
    key = f"{layer}.out_proj.weight"
    weights[key] = by_head(values[1], weights[key].T).T
