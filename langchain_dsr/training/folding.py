"""Compare texts as a reader would."""

from unicodedata import normalize


def folded(text: str) -> str:
    """The same in any case, and whether an accent is typed with its letter or after it."""
    return normalize("NFC", text.casefold())
