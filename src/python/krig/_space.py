"""Search spaces. docs/studies.md explains them."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import SimpleNamespace
from typing import Any, TypeAlias

from ._errors import InvalidArgument


@dataclass(frozen=True)
class Real:
    """A range of numbers: on a logarithmic scale if `log`, and at lower, lower + step, ... given a step."""

    lower: float
    upper: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None


@dataclass(frozen=True)
class Integer:
    """A range of whole numbers, with both its ends."""

    lower: int
    upper: int
    _: KW_ONLY
    log: bool = False
    step: int = 1


Space: TypeAlias = Mapping[
    str, Real | Integer | tuple[float, float] | Sequence[str] | Sequence[float] | float | str
]
"""By name: a range, such as a tuple of two numbers; a list of labels or of numbers; or one value."""


def _variable(name: str, given: Any) -> SimpleNamespace:
    fields: dict[str, Any] = {"lower": math.nan, "upper": math.nan, "log": False, "step": 0, "integer": False}
    choices = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    are_numbers = all(isinstance(choice, numbers.Real) for choice in choices)
    if isinstance(given, tuple) and len(given) == 2 and are_numbers:
        given = Real(*given)
    elif isinstance(given, tuple) and len(given) == 3 and are_numbers:
        raise InvalidArgument(f"the variable {name!r} is ambiguous: give a list of values, or a krig.Real")
    if isinstance(given, Real | Integer):
        if given.step == 0:
            raise InvalidArgument(f"the variable {name!r} needs a step above 0")
        fields |= vars(given) | {"step": given.step or 0, "integer": isinstance(given, Integer)}
    elif are_numbers:
        if not choices:
            raise InvalidArgument(f"the variable {name!r} has no choices")
        fields |= {
            "values": choices,
            "integer": all(isinstance(choice, numbers.Integral) for choice in choices),
        }
    elif all(isinstance(choice, str) for choice in choices):
        fields["levels"] = sorted(choices) if isinstance(given, set | frozenset) else choices
    else:
        raise TypeError(
            f"the variable {name!r} must be a krig.Real, a krig.Integer, or all numbers or all text"
        )
    return SimpleNamespace(**{"name": name, "values": (), "levels": ()} | fields)


def listed(texts: str | Iterable[str]) -> list[str]:
    """One text, or several."""
    return [texts] if isinstance(texts, str) else list(texts)


def native_space(space: Space, where: str | Iterable[str], candidates: Any = None) -> SimpleNamespace:
    """As in krig/space.hpp."""
    if not isinstance(space, Mapping):
        raise TypeError(
            f"space must be a mapping from names to ranges or choices, not {type(space).__name__}"
        )
    variables = [_variable(name, given) for name, given in space.items()]
    return SimpleNamespace(variables=variables, where=listed(where), candidates=candidates)
