"""Record what an agent did with its skills, and read it back."""

import lazy_loader

# The names are in __init__.pyi. Only the recorder needs LangGraph, which takes a second to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
