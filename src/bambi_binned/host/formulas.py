"""A model's formulas, kept so that they can be evaluated on other rows."""

import io
import pickle
import re
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from formulae.environment import Environment

from bambi_binned.host.calls import read_call
from bambi_binned.spec.model import Roles
from bambi_binned.spec.response import Call

_NAME = re.compile(r"(?<![\w.])([^\W\d]\w*)\s*(\(|\.|=(?!=)|)")


@dataclass(frozen=True, eq=False)
class BambiFormulas:
    """The terms that formulae has parsed, with what they learned of the data, such as its means.

    Attributes:
        text: All the formulas, as written.
        columns: The names of the columns of the model's data.
        response: The variable or call on the left side.
        terms: Each term with a coefficient, by name.
        offsets: The offset of each parameter that has one.
    """

    text: str
    columns: frozenset[str]
    roles: Roles
    response: Any
    terms: dict[str, Any]
    offsets: dict[str, Any]

    def call(self, data: pd.DataFrame) -> Call:
        call = read_call(self.response, data)
        if "mu" in self.offsets and self.predictor_columns <= set(data.columns):
            call = replace(call, exposure=np.exp(self.offset("mu", data)))
        return replace(call, data=data, predictors=tuple(sorted(self.predictor_columns)))

    @property
    def predictor_columns(self) -> frozenset[str]:
        terms = [*self.terms.values(), *self.offsets.values()]
        return self.columns & {name for term in terms for name in term.var_names}

    def predictors(self, source: str, data: pd.DataFrame) -> np.ndarray:
        expression = getattr(self.terms[source], "expr", self.terms[source])
        return np.asarray(expression.eval_new_data(data)).reshape(len(data), -1)

    def levels(self, source: str, data: pd.DataFrame) -> np.ndarray:
        return self.terms[source].index_of(data)

    def offset(self, source: str, data: pd.DataFrame) -> np.ndarray | float:
        if source not in self.offsets:
            return 0.0
        return np.ravel(self.offsets[source].eval_new_data(data)).astype(float)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the formulas without the session that made them.

        A formula keeps every variable of the code that wrote it: large tables, open files, a Dask
        client. Only those that it names go along.
        """
        names = {
            name
            for name, following in _NAME.findall(self.text)
            if following in ("(", ".") or (not following and name not in self.columns)
        }
        return _unpickled, (_pickled(vars(self), names),)

    def __deepcopy__(self, memo: object) -> "BambiFormulas":
        return self


def _unpickled(fields: bytes) -> BambiFormulas:
    return BambiFormulas(**pickle.loads(fields))


def _pickled(value: object, names: set[str]) -> bytes:
    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Environment):
                space = part.namespace
                return Environment, ([{name: space[name] for name in names if name in space}],)
            return super().reducer_override(part)

    with io.BytesIO() as file:
        Pickler(file).dump(value)
        return file.getvalue()
