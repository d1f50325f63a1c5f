"""Made-up skills and an embedder without a model, to check the index rather than quality."""

import random
import re
import zlib
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings


class WordEmbeddings(Embeddings):
    """A hashed bag of words, which remembers the skills that it was asked to embed."""

    def __init__(self, width: int = 128, salt: str = "") -> None:
        self.width, self.salt = width, salt
        self.embedded: list[str] = []

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        self.embedded += texts
        return list(map(self.embed_query, texts))

    def embed_query(self, text: str) -> list[float]:
        words = re.findall(r"\w+", text.lower())
        slots = [zlib.crc32((word * 2 + self.salt + word).encode()) % self.width for word in words]
        return np.bincount(slots, minlength=self.width).astype(float).tolist()


def write_skill(root: Path, id_: str, description: str, body: str = "", extra: str = "") -> Path:
    path = root / id_ / "SKILL.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    header = f"---\nname: {path.parent.name}\ndescription: {description}\n{extra}\n---\n\n"
    path.write_text(header + (body or description), encoding="utf-8")
    return path


def made_up_text(seed: object, words: int) -> str:
    return " ".join(f"w{n}" for n in random.Random(str(seed)).choices(range(600), k=words))


def write_library(root: Path, count: int) -> None:
    for number in range(count):
        write_skill(root, f"s{number}", made_up_text(number, 8), made_up_text(-number, 40))
