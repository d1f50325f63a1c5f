"""Embed the parts of queries."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings
from scipy.cluster.hierarchy import fcluster, linkage

from langchain_dsr.models.embeddings import Vectors, embed_queries
from langchain_dsr.selection.kernels import unit

_ONE_READING = 2000  # the characters that an embedder takes in at once
_MOST_TOPICS = 12
_SHORT_REQUEST = 400  # characters


class Request(NamedTuple):
    """A query's parts, the whole first, and an embedding for each."""

    parts: list[str]
    vectors: Vectors

    @property
    def is_long(self) -> bool:
        """Whether it is a task to be read part by part, and not a sentence or two."""
        return len(self.parts[0]) > _SHORT_REQUEST


def embed_requests(embeddings: Embeddings, splits: list[list[str]]) -> list[Request]:
    """Embed each query's parts, all in one call."""
    # An embedder would cut a long query short, so its vector is made from its parts'.
    read = [parts[1:] if parts[1:] and len(parts[0]) > _ONE_READING else parts for parts in splits]
    texts = list(dict.fromkeys(chain.from_iterable(read)))
    vector_of = dict(zip(texts, embed_queries(embeddings, texts), strict=True))

    def mean(parts: list[str]) -> Vectors:
        vectors = [vector_of[part] * len(part) ** 0.5 for part in parts]
        return unit(np.sum(vectors, axis=0))

    requests = []
    for (whole, *parts), own in zip(splits, read, strict=True):
        topics = _topics(parts, [vector_of[part] for part in parts])
        vectors = [mean(parts) if own == parts else vector_of[whole], *map(mean, topics)]
        requests.append(Request([whole, *map(" ".join, topics)], np.stack(vectors)))
    return requests


def _topics(sentences: list[str], vectors: list[Vectors]) -> list[list[str]]:
    """Merge the most alike of many sentences, so that one on a subject of its own stays apart."""
    if len(sentences) <= _MOST_TOPICS:
        return [[sentence] for sentence in sentences]
    labels = fcluster(linkage(vectors, "average"), _MOST_TOPICS, "maxclust")
    topics: dict[int, list[str]] = {}
    for label, sentence in zip(labels, sentences, strict=True):
        topics.setdefault(label, []).append(sentence)
    return list(topics.values())
