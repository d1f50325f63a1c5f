"""Rerank with a second embedding model."""

import threading
from collections.abc import Sequence

from cachetools import LRUCache

from langchain_dsr.models.embeddings import (
    TransformerEmbeddings,
    Vectors,
    embed_queries,
    embed_skills,
)

_REMEMBERED_TEXTS = 4096
_REMEMBERING = threading.Lock()  # on an instance, it would keep a retriever from being copied


class BiEncoderReranker:
    """A second opinion: the cosine in another embedder, which errs where the first does not.

    It embeds a skill when it first meets it, so the index needs no second vector.

    Args:
        name: A Hugging Face name or a local folder.
        max_tokens: How much of a skill is read.
        device: By default CUDA, MPS or the CPU, whichever is there first.
    """

    def __init__(
        self,
        name: str = "sentence-transformers/all-MiniLM-L12-v2",
        *,
        max_tokens: int = 48,
        device: str | None = None,
    ) -> None:
        self.embeddings = TransformerEmbeddings(name, max_tokens, device=device)
        self.embeddings.load()  # a download, or its failure, does not belong in a user's request
        self.remembered: LRUCache[str, Vectors] = LRUCache(_REMEMBERED_TEXTS)

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return the cosine of each (query, text) pair, in order."""
        if not pairs:
            return []
        queries = list(dict.fromkeys(query for query, _ in pairs))
        asked = dict(zip(queries, embed_queries(self.embeddings, queries), strict=True))
        read = self._vectors(list(dict.fromkeys(text for _, text in pairs)))
        return [float(asked[query] @ read[text]) for query, text in pairs]

    def _vectors(self, texts: list[str]) -> dict[str, Vectors]:
        with _REMEMBERING:
            known = {text: self.remembered[text] for text in texts if text in self.remembered}
        if new := [text for text in texts if text not in known]:
            known |= zip(new, embed_skills(self.embeddings, new), strict=True)
            with _REMEMBERING:
                self.remembered.update(known)
        return known
