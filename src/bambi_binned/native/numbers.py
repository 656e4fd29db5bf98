"""Small sets of named floats, which compiled functions return by value."""

import inspect
from collections import namedtuple
from dataclasses import dataclass
from typing import Any, dataclass_transform

from numba import extending, types
from numba.core.typing import templates


@dataclass_transform(frozen_default=True)
class Numbers:
    """A frozen dataclass of floats that compiled code can make and read.

    Unlike a `NamedTuple` there, it may have defaults, and it turns integers into floats.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)
        parameters = inspect.signature(cls)
        names = list(parameters.parameters)
        as_tuple = namedtuple(cls.__name__, names)  # type: ignore[misc]
        kind = types.NamedUniTuple(types.float64, len(names), as_tuple)

        class Constructor(templates.AbstractTemplate):
            key = cls

            def generic(self, arguments: Any, keywords: Any) -> Any:
                parameters.bind(*arguments, **keywords)
                return templates.signature(kind, *kind).replace(pysig=parameters)

        templates.infer_global(cls, types.Function(Constructor))

        @extending.lower_builtin(cls, types.VarArg(types.float64))
        def construct(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return context.make_tuple(builder, kind, values)
