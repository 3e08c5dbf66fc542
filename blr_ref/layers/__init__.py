"""The layers of a `Network`. Each has its derivative right under its formula."""

from .attention import Attention, Embedding, LayerNorm
from .base import Layer
from .dense import Dense, Flatten, ReLU, Tanh
from .images import Conv, Pool
from .stack import Residual

__all__ = [
    "Attention",
    "Conv",
    "Dense",
    "Embedding",
    "Flatten",
    "Layer",
    "LayerNorm",
    "Pool",
    "ReLU",
    "Residual",
    "Tanh",
]
