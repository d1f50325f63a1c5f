"""Keep one embedder's vectors from being compared with another's."""

from functools import cached_property
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from langchain_dsr.errors import DSRError
from langchain_dsr.index.catalog import Session
from langchain_dsr.models.embeddings import embed_queries, embedder_label

_PROBE = "Which skill turns a spreadsheet of sales into a weekly report?"
_SAME_MODEL = 0.99  # one model at two precisions agrees far better, and two models far worse


class EmbedderCheck:
    """Knows an embedder by its label and, as a label can mislead, by one sentence's vector."""

    def __init__(self, embeddings: Embeddings, where: object) -> None:
        self.embeddings = embeddings
        self._label = embedder_label(embeddings)
        self._where = where

    @cached_property
    def _probe(self) -> list[float]:
        return embed_queries(self.embeddings, [_PROBE])[0].tolist()

    def verify_label(self, built: dict[str, Any] | None) -> None:
        """The half of `verify` that needs no model."""
        if built and built["label"] != self._label:
            raise self._mismatch(built, self._label)

    def verify(self, built: dict[str, Any] | None) -> None:
        """Refuse an embedder other than the one that an index has on record, if it has one."""
        self.verify_label(built)
        if built:
            same_width = len(built["probe"]) == len(self._probe)
            if not same_width or np.dot(built["probe"], self._probe) < _SAME_MODEL:
                raise self._mismatch(built, "another model of that name")

    def adopt(self, db: Session) -> None:
        """Verify, or else put this embedder on record."""
        if built := db.get("embedder"):
            self.verify(built)
        else:
            db.set("embedder", {"label": self._label, "probe": self._probe})

    def _mismatch(self, built: dict[str, Any], given: str) -> DSRError:
        return DSRError(
            f"The index at {self._where} was built with the embedder {built['label']}, not "
            f"{given}. Use that embedder and preset, or start another index."
        )
