"""Two Triton kernels. Where there is no GPU, Triton's interpreter runs them."""

import os

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"

import triton  # noqa: E402
import triton.language as tl  # noqa: E402


@triton.jit
def _scale(source, target, factor, count, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    inside = places < count
    tl.store(target + places, tl.load(source + places, mask=inside) * factor, mask=inside)


@triton.jit
def _clip(source, target, limit, count, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    inside = places < count
    values = tl.load(source + places, mask=inside)
    tl.store(target + places, tl.minimum(tl.maximum(values, -limit), limit), mask=inside)


def _launch(kernel, values, number, block):
    result = torch.empty_like(values)
    kernel[(triton.cdiv(len(values), block),)](values, result, number, len(values), block)
    return result


def scale(values, factor):
    return _launch(_scale, values, factor, block=1024)


def clip(values, limit):
    return _launch(_clip, values, limit, block=1024)
