"""Pickling a model without the session that made it."""

import io
import re
from typing import Any

import bambi as bmb
import cloudpickle
from bambi.backend import PyMCModel
from formulae.environment import Environment

_NAME = re.compile(r"(?<![\w.])([^\W\d]\w*)\s*(\(|\.|=(?!=)|)")


def pickled(value: Any, model: bmb.Model) -> bytes:
    """Anything that holds copies of `model` which have not been built, for `pickle.loads`.

    A formula keeps every variable of the code that wrote it: large tables, open files, a Dask
    client. Only those that it names go along.
    """
    text = " ".join(model.formula.get_all_formulas())
    names = {
        name
        for name, following in _NAME.findall(text)
        if following in ("(", ".") or (not following and name not in model.data.columns)
    }

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Environment):
                space = part.namespace
                return Environment, ([{name: space[name] for name in names if name in space}],)
            if isinstance(part, PyMCModel):
                return type(None), ()
            return super().reducer_override(part)

    with io.BytesIO() as file:
        Pickler(file).dump(value)
        return file.getvalue()
