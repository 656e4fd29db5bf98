"""The axis on which a family has its location and scale."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Axis:
    """The identity, the logarithm, or the logit of `value / top`."""

    kind: Literal["identity", "log", "logit", "count"]
    top: float = np.inf

    @property
    def bottom(self) -> float:
        return -np.inf if self.kind == "identity" else 0.0

    @property
    def is_linear(self) -> bool:
        return self.kind in ("identity", "count")

    def forward(self, value: Any) -> Any:
        """Values at or beyond an end of the support become infinite."""
        if self.kind == "identity":
            return value
        if self.kind == "count":
            return np.where(value <= 0, -np.inf, value)
        with np.errstate(divide="ignore"):
            position = np.log(np.maximum(value, 0.0))
            if self.kind == "logit":
                position = position - np.log(np.maximum(self.top - value, 0.0))
        return position

    def backward(self, position: np.ndarray) -> np.ndarray:
        if self.is_linear:
            return position
        with np.errstate(over="ignore"):
            return np.exp(position) if self.kind == "log" else self.top * expit(position)

    def width(self, lower: Any, upper: Any) -> Any:
        """`forward(upper) - forward(lower)`, without the rounding that would swamp a narrow bin."""
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = upper - lower
            if self.is_linear:
                return gap
            width = np.log1p(gap / lower)
            if self.kind == "logit":
                width = width + np.log1p(gap / (self.top - upper))
        return np.where((lower <= 0) | (upper >= self.top), np.inf, width)

    def log_slope(self, value: Any) -> Any:
        """The log derivative of `forward`, which turns a density on the axis into one in units."""
        if self.is_linear:
            return np.zeros_like(value)
        with np.errstate(divide="ignore", invalid="ignore"):
            slope = -np.log(value)
            return slope - np.log1p(-value / self.top) if self.kind == "logit" else slope


IDENTITY = Axis("identity")
LOG = Axis("log")
LOGIT = Axis("logit", top=1.0)
COUNT = Axis("count")
