"""Replicate weights, as public surveys ship them in place of clusters and strata."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bambi_binned.scales.text import some_rows

_SCALES = {
    "brr": lambda count, rho: 1 / count,
    "fay": lambda count, rho: 1 / (count * (1 - rho) ** 2),
    "jk1": lambda count, rho: (count - 1) / count,
    "sdr": lambda count, rho: 4 / count,
    "bootstrap": lambda count, rho: 1 / (count - 1),
}


class Replicates:
    """Replicate weights, for `binned(bin, weight=w, replicates=reps)` or `interval(...)`.

    The variance of an estimate is `scale` times the sum of the squared differences between its
    replicates and itself, as in R's `svrepdesign(..., mse = TRUE)`.

    Parameters
    ----------
    frame : DataFrame or array
        A column of whole weights for each replicate, in the unit of `weight=`. Rows are matched to
        the model's data by their index, or those of an array by their position.
    method : {"brr", "fay", "jk1", "sdr", "bootstrap"}
        Balanced repeated replication, Fay's variant of it, the jackknife, successive differences
        (as in the American Community Survey) or the bootstrap. For R replicates, their scales are
        1 / R, 1 / (R (1 - rho)²), (R - 1) / R, 4 / R and 1 / (R - 1).
    rho : float, optional
        Fay's coefficient, such as 0.5.
    scale : float or array, optional
        In place of the method's, if the survey states its own. It may differ between replicates,
        as in a stratified jackknife.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, numpy as np, pandas as pd
    >>> data = pd.DataFrame({"bin": ["0-5", "5-10", "10+"] * 20, "w": 30.0})
    >>> left_out = np.arange(60)[:, None] // 6 == np.arange(10)
    >>> reps = bb.Replicates(np.where(left_out, 0, 30 * 10 / 9), "jk1")
    >>> formula = "binned(bin, weight=w, replicates=reps) ~ 1"
    >>> model = bmb.Model(formula, data, family=bb.Binned(["0-5", "5-10", "10+"]))
    """

    def __init__(
        self, frame: Any, method: str, rho: float | None = None, scale: ArrayLike | None = None
    ) -> None:
        if np.ndim(frame) != 2 or np.shape(frame)[1] < 2:
            raise ValueError(
                "Replicates takes a table with a column of weights for each replicate, such as "
                'data.filter(like="BRRWT"). This one has fewer than two columns.'
            )
        self.is_indexed = isinstance(frame, pd.DataFrame)
        self.frame = frame.copy(deep=False) if self.is_indexed else pd.DataFrame(frame)
        self.method = str(method).strip().lower()
        count = self.frame.shape[1]
        if self.method not in _SCALES:
            raise ValueError(
                f"The method {method!r} is not one of {', '.join(map(repr, _SCALES))}. For another "
                "kind of replicates, name any of these and give the survey's own scale=."
            )
        if self.method == "fay" and not (isinstance(rho, Real) and 0 <= rho < 1):
            raise ValueError("Fay's method needs the survey's rho=, below 1, such as 0.5.")
        if self.method != "fay" and rho:
            raise ValueError(f'rho= belongs to the method "fay", and not to {method!r}.')
        self.scale = np.asarray(_SCALES[self.method](count, rho) if scale is None else scale, float)
        is_positive = np.isfinite(self.scale).all() and self.scale.min() >= 0 and self.scale.any()
        if self.scale.shape not in ((), (count,)) or not is_positive:
            raise ValueError(f"scale= is a positive number, or one for each of {count} replicates.")

    def __repr__(self) -> str:
        return f"<{self.frame.shape[1]} {self.method} replicates of {len(self.frame):,} rows>"

    def changes(self, weight: pd.Series) -> np.ndarray:
        """`Answers.replicates`, for the rows that have these weights."""
        frame = self._rows(weight.index)
        stated = weight.to_numpy()
        inverse = np.divide(1.0, stated, out=np.zeros(len(stated)), where=stated > 0)
        roots = np.sqrt(np.broadcast_to(self.scale, frame.shape[1]))
        changes = np.empty(frame.shape[::-1], dtype=np.float32)
        total = np.zeros(len(stated))
        for own, root, (name, column) in zip(changes, roots, frame.items(), strict=True):
            values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            if not np.isfinite(values).all():
                rows = some_rows(frame.index[~np.isfinite(values)])
                raise ValueError(f"The replicate {name!r} is not a number in {rows}. Fill it in.")
            if name == weight.name:
                raise ValueError(f"{name!r} is the weight itself. Leave it out of the replicates.")
            own[:] = (values - stated) * inverse * root
            total += values
        # Under every method, a row's replicates are close to its weight on average.
        ratio = (total * inverse / len(changes))[stated > 0]
        if abs(np.median(ratio) - 1) > 0.2 or np.median(np.abs(ratio - 1)) > 0.35:
            raise ValueError(
                f"The replicates do not go with the weights in {weight.name!r}: a row's mean "
                f"replicate is {ratio.min():.3g} to {ratio.max():.3g} times its weight. Give "
                "weight= and the replicates of that weight, for the same rows. Multiply replicates "
                "that are factors by the weight."
            )
        return np.ascontiguousarray(changes.T)

    def _rows(self, rows: pd.Index) -> pd.DataFrame:
        frame = self.frame
        if frame.index.equals(rows) or (not self.is_indexed and len(frame) == len(rows)):
            return frame
        if self.is_indexed and frame.index.is_unique and rows.isin(frame.index).all():
            return frame.loc[rows]
        raise ValueError(
            f"The {len(frame):,} rows of the replicates do not match the {len(rows):,} of the "
            "data. Take them from the same DataFrame, so that the two have one index."
        )
