"""Load: keep the right skills in an agent's prompt, within a token budget."""

import lazy_loader

# The names are in __init__.pyi. LangGraph takes a second to import, which traces need not pay.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
