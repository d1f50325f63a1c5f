"""A transformers model as LangChain Embeddings, and what the index needs of any Embeddings."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from langchain_dsr.errors import DSRError, first_line
from langchain_dsr.selection.kernels import unit

if TYPE_CHECKING:
    from langchain_dsr.models.encoder import Encoder, Pooling

Vectors = NDArray[np.floating]

_CHARACTERS_PER_TOKEN = 12  # generous: text past this is not worth tokenizing only to cut it


@dataclass
class TransformerEmbeddings(Embeddings):
    """Embeddings from a Hugging Face model, which loads on first use.

    Attributes:
        name: A Hugging Face name or a local folder.
        max_tokens: How much of a skill is read.
        max_query_tokens: How much of a query is read in one piece.
        max_query_characters: A cut that the model was trained with, if any.
        query_prefix: Text that the model expects before a query.
        document_prefix: Text that the model expects before a skill.
        pooling: By default, what the model's sentence-transformers settings say.
        device: By default CUDA, MPS or the CPU, whichever is there first.
    """

    name: str
    max_tokens: int = 128
    max_query_tokens: int = 512
    max_query_characters: int | None = None
    query_prefix: str = ""
    document_prefix: str = ""
    pooling: "Pooling | None" = None
    device: str | None = None

    @cached_property
    def _encoder(self) -> "Encoder":
        from langchain_dsr.models.encoder import Encoder  # torch takes seconds to import

        return Encoder(self.name, pooling=self.pooling, device=self.device)

    def load(self) -> None:
        """Load the model now."""
        _ = self._encoder

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embed(texts, self.document_prefix, self.max_tokens)

    def embed_queries(self, texts: Sequence[str]) -> list[list[float]]:
        """Embed several queries in shared model passes."""
        cut = [text[: self.max_query_characters] for text in texts]
        return self._embed(cut, self.query_prefix, self.max_query_tokens)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_queries([text])[0]

    def _embed(self, texts: Sequence[str], prefix: str, max_tokens: int) -> list[list[float]]:
        cut = [prefix + text[: max_tokens * _CHARACTERS_PER_TOKEN] for text in texts]
        return self._encoder.encode(cut, max_tokens).tolist() if cut else []


def embedder_label(embeddings: Embeddings) -> str:
    """Name an embedder and the settings that shape a skill's vector."""
    if isinstance(embeddings, TransformerEmbeddings):
        prefix = f" after {embeddings.document_prefix!r}" if embeddings.document_prefix else ""
        return f"{embeddings.name} at {embeddings.max_tokens} tokens{prefix}"
    names = (getattr(embeddings, key, None) for key in ("model", "model_name", "model_id"))
    return next((name for name in names if isinstance(name, str)), type(embeddings).__name__)


def embed_skills(embeddings: Embeddings, texts: list[str]) -> Vectors:
    """One unit vector for each skill's text."""
    with _blamed_on_the_embedder():
        return unit_vectors(embeddings.embed_documents(texts), len(texts))


def embed_queries(embeddings: Embeddings, texts: Sequence[str]) -> Vectors:
    """One unit vector for each query."""
    if isinstance(embeddings, TransformerEmbeddings):
        return unit_vectors(embeddings.embed_queries(texts), len(texts))
    # LangChain has no batch call for queries, and a hosted model makes each a round trip.
    with _blamed_on_the_embedder(), ThreadPoolExecutor(4) as pool:
        return unit_vectors(list(pool.map(embeddings.embed_query, texts)), len(texts))


@contextmanager
def _blamed_on_the_embedder() -> Iterator[None]:
    try:
        yield
    except OSError as error:  # a connection error, which a sync would take for the disk's
        raise DSRError(
            f"The embedder failed: {first_line(error)}. Try again; finished work is kept."
        ) from error


def unit_vectors(rows: Any, count: int) -> Vectors:
    """Check an embedder's reply, and scale it so that a dot product is a cosine."""
    vectors = np.asarray(rows, dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not np.isfinite(vectors).all():
        raise DSRError(
            f"The embedder must return {count} finite vectors for {count} texts, but gave "
            f"shape {vectors.shape} or NaN. Check the embedding model."
        )
    return unit(vectors)
