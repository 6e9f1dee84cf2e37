"""From a table to a fit.

Names load on first use, so that importing this package does not import TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from growthcast.training.api import train
    from growthcast.training.backtesting import backtest
    from growthcast.training.fit import Fit

_MODULE_OF = {"backtest": "backtesting", "train": "api", "Fit": "fit"}
__all__ = ["Fit", "backtest", "train"]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
