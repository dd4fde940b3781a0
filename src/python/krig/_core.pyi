"""The compiled module. It is private; the modules around it give each function its types."""

from collections.abc import Callable
from typing import Any

def __getattr__(name: str) -> Callable[..., Any]: ...
