"""Each setting's description, written once and shown by every class that has it."""

import dataclasses
import inspect
import textwrap
from typing import Any


def setting(default: Any, description: str, *, positional: bool = False) -> Any:
    """A constructor argument of an estimator."""
    return dataclasses.field(default=default, kw_only=not positional, metadata={"doc": description})


def documented[T: type](cls: T) -> T:
    """Append the settings to an estimator's docstring."""
    descriptions = {field.name: field.metadata["doc"] for field in dataclasses.fields(cls)}
    lines = [inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------"]
    for name, parameter in inspect.signature(cls).parameters.items():
        lines.append(f"{name} : default={parameter.default!r}")
        lines.append(textwrap.indent(textwrap.fill(descriptions[name], 80), "    "))
    cls.__doc__ = "\n".join(lines)
    return cls
