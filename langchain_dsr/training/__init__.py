"""Internalize: train a model with its skills, until it works without them."""

from typing import Any

import lazy_loader

from langchain_dsr.errors import DSRError

# The names are in __init__.pyi. They load on first use, so exporting traces needs no extra.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_EXTRAS = {"textworld": "textworld"} | dict.fromkeys(
    ("accelerate", "fontTools", "matplotlib", "peft", "PIL", "tensorboard"), "train"
)


def __getattr__(name: str) -> Any:
    try:
        return _load(name)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if (extra := _EXTRAS.get(package)) is None:
            raise
        raise DSRError(
            f"{name} needs {package}, which comes with the {extra!r} extra. "
            f'In a clone of langchain-dsr, run: pip install ".[{extra}]"'
        ) from error
