"""Trained parts as dataclasses of arrays: check their shapes, and flatten them to named arrays and back."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar, get_type_hints

import numpy as np

Part = TypeVar("Part")
MAX_VALUE = 1e9  # no trained value comes near this, and products of such values stay finite


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def check_shapes(part: object, **shapes: tuple[int | str, ...]) -> None:
    """Each named field must have its shape. A size given by name must be the same wherever it appears."""
    sizes: dict[int | str, int] = {}
    for name, shape in shapes.items():
        actual = getattr(part, name).shape
        wanted = tuple(
            sizes.setdefault(size, found) if isinstance(size, str) else size
            for size, found in zip(shape, actual, strict=False)
        )
        require(len(actual) == len(shape) and actual == wanted and all(actual), f"{name} has the wrong shape")


def flatten(part: Any, prefix: str = "") -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for field in dataclasses.fields(part):
        value = getattr(part, field.name)
        if dataclasses.is_dataclass(value):
            arrays |= flatten(value, f"{prefix}{field.name}/")
        else:
            arrays[prefix + field.name] = np.asarray(value, np.float32, order="C")
    return arrays


def unflatten(kind: type[Part], arrays: Mapping[str, np.ndarray], prefix: str = "") -> Part:
    """Raises ValueError, naming the array, if one is missing or unfit."""
    values: dict[str, Any] = {}
    for name, field_kind in get_type_hints(kind).items():
        key = prefix + name
        if isinstance(field_kind, type) and dataclasses.is_dataclass(field_kind):
            values[name] = unflatten(field_kind, arrays, f"{key}/")
            continue
        require(key in arrays, f"{key} is missing")
        array = arrays[key]
        require(array.dtype == np.float32, f"{key} is not float32")
        require((np.abs(array) <= MAX_VALUE).all(), f"{key} has NaN or huge values")
        require(field_kind is not float or array.ndim == 0, f"{key} is not a single number")
        values[name] = float(array) if field_kind is float else np.ascontiguousarray(array)
    try:
        return kind(**values)
    except ValueError as fault:
        raise ValueError(f"{prefix}{fault}") from None
