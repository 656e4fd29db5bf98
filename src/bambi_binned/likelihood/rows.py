"""Selecting rows of a graph by selecting rows of the constants that it is built from."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor import sparse
from pytensor.compile.ops import ViewOp
from pytensor.graph import Constant
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor


def take_rows(variable: Any, rows: np.ndarray) -> Any:
    """`variable[rows]`, computed without the other rows wherever the ops allow.

    A first axis of length one broadcasts, and is left as it is.
    """
    if variable.type.shape[:1] in ((), (1,)):
        return variable
    if isinstance(variable, Constant):
        is_dense = isinstance(variable.data, np.ndarray)
        return (pt.as_tensor if is_dense else sparse.as_sparse_variable)(variable.data[rows])
    if variable.owner is None:
        return variable[rows]

    op, (first, *rest) = variable.owner.op, variable.owner.inputs
    if isinstance(op, ViewOp | SpecifyShape):
        return take_rows(first, rows)
    if isinstance(op, Elemwise):
        return op(*(take_rows(x, rows) for x in (first, *rest)))
    keeps_rows = (
        isinstance(op, Dot | sparse.math.StructuredDot)
        or (isinstance(op, DimShuffle) and op.new_order[0] == 0)
        or (isinstance(op, Sum) and op.axis is not None and 0 not in op.axis)
    )
    if keeps_rows:
        return op(take_rows(first, rows), *rest)
    if isinstance(op, AdvancedSubtensor) and op.idx_list == (0,) and rest[0].ndim == 1:
        return first[take_rows(rest[0], rows)]
    return variable[rows]
