"""Transforms of the target."""

from __future__ import annotations

from typing import Any, Literal

from . import _core
from ._held import Immutable
from ._kernels import Value


class Transform(Immutable):
    """A rising function of positive targets. The model is of transform(y), and predicts in the units of y."""

    @staticmethod
    def none() -> Transform:
        """The targets as they are."""
        return Transform.parse("none")

    @staticmethod
    def log() -> Transform:
        """z = log y."""
        return Transform.parse("log")

    @staticmethod
    def box_cox(power: Value = None, scale: float = 1) -> Transform:
        """z = ((y / scale)^power - 1) / power, for a power from 0 to 2, which is chosen if left out."""
        return _core.transform_box_cox(power, scale)

    @staticmethod
    def automatic() -> Transform:
        """The best of the three above by the marginal likelihood; none unless all targets are positive."""
        return Transform.parse("auto")

    @staticmethod
    def parse(text: str) -> Transform:
        """Reads "none", "log", "box-cox" or "auto"."""
        return _core.transform_parse(text)

    @property
    def kind(self) -> Literal["none", "log", "box_cox", "automatic"]:
        """The static method that made it."""
        return _core.transform_kind(self)

    @property
    def name(self) -> str:
        """The word that `parse` reads."""
        return _core.transform_name(self)

    @property
    def power(self) -> Value:
        """Of Box-Cox."""
        return _core.transform_power(self)

    @property
    def scale(self) -> float:
        """Of Box-Cox."""
        return _core.transform_scale(self)

    def _arguments(self) -> tuple[Any, ...]:
        return (self.power, self.scale) if self.kind == "box_cox" else ()

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr(Transform, self.kind), self._arguments()

    def __repr__(self) -> str:
        return f"Transform.{self.kind}({', '.join(map(repr, self._arguments()))})"
