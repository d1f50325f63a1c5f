"""Route, load and internalize agent skills with LangChain and LangGraph."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so importing the package costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
