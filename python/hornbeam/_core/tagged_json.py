"""JSON that keeps the types of labels, names and settings, and runs no code when read.

Every JSON object is `{tag: payload}`; anything else stands for itself.
"""

import base64
import datetime as dt
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

_READERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "bytes": base64.b64decode,
    "floats": lambda shape, data: np.frombuffer(base64.b64decode(data), "<f8").reshape(shape),
    "array": lambda dtype, items: _array(np.dtype(dtype), items),
    "timestamp": lambda text, zone: (
        pd.to_datetime(text).tz_convert(zone) if zone else pd.to_datetime(text)
    ),
    "date": dt.date.fromisoformat,
    "timedelta": pd.Timedelta,
    "interval": pd.Interval,
    "period": pd.Period,
}


def dumps(value: object) -> str:
    return json.dumps(_tagged(value), separators=(",", ":"))


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    match value:
        case np.datetime64() | dt.datetime():
            stamp = pd.Timestamp(value)
            return {"timestamp": [stamp.isoformat(), getattr(stamp.tz, "key", None)]}
        case np.timedelta64() | dt.timedelta():
            return {"timedelta": [str(pd.Timedelta(value))]}
        case np.generic():
            return _tagged(value.item())
        case None | bool() | int() | float() | str():
            return value
        case bytes():
            return {"bytes": [base64.b64encode(value).decode()]}
        case dt.date():
            return {"date": [value.isoformat()]}
        case pd.Interval():
            return {"interval": _tagged([value.left, value.right, value.closed])}
        case pd.Period():
            return {"period": [str(value), value.freqstr]}
        case tuple():
            return {"tuple": _tagged(list(value))}
        case Mapping():
            return {"dict": [_tagged(list(pair)) for pair in value.items()]}
        case np.ndarray() if value.dtype == np.float64:
            return {
                "floats": [value.shape, base64.b64encode(value.astype("<f8").tobytes()).decode()]
            }
        case np.ndarray():
            items = value.astype(np.int64) if value.dtype.kind in "mM" else value
            return {"array": [value.dtype.str, _tagged(items.tolist())]}
        case Iterable():
            return [_tagged(item) for item in value]
    raise TypeError(f"Cannot save {value!r}; use text, numbers or dates for names and settings.")


def _untagged(tagged: dict[str, list[Any]]) -> Any:
    ((tag, payload),) = tagged.items()
    return _READERS[tag](*payload)


def _array(dtype: np.dtype[Any], items: list[Any]) -> Any:
    if dtype.kind not in "biufmMOSU":
        raise ValueError(f"unexpected array type {dtype}")
    # A text type takes its width from the items, so that a file cannot ask for a huge one.
    return np.array(items, dtype=dtype.kind if dtype.kind in "SU" else dtype)
