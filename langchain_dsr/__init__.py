"""Route, load and internalize agent skills with LangChain and LangGraph."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so importing the package costs nothing.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)

# `help` and `import *` load every listed name, so those that need the train extra go unlisted.
__all__ = sorted({*_names} - {"training", "Skill0Trainer", "load_chat_model"})


def __dir__() -> list[str]:
    return __all__
