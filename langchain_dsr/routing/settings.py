"""A retriever's options: checked before any slow work, then filled in from the preset."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypedDict

from langchain_core.embeddings import Embeddings

from langchain_dsr.errors import DSRError, suggest
from langchain_dsr.library import Filter, compile_filter
from langchain_dsr.models.embeddings import embedder_label
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.routing.presets import PresetName, get_preset
from langchain_dsr.routing.ranking import Ranker
from langchain_dsr.selection import Method, Selector


class Options(TypedDict, total=False):
    """What every `DSRRetriever.from_*` takes, and `DSRCompressor`.

    Attributes:
        k: How many skills a query gets; 5 by default.
        filter: A metadata filter that always holds, beside any that a call adds.
        preset: `default`, `fast` or `paper`.
        embeddings: Any LangChain Embeddings, or a model's name or folder to read as the preset
            reads its own.
        reranker: A reranker in place of the preset's, or None for none.
        ranker: A ranker, with its own reranker, in place of the preset's.
        selection: `dpp`, `cosine-dpp`, `mmr`, `residual-mmr`, `top-k`, or a `Selector`.
        device: Where the preset's models run; by default the best one there is.
    """

    k: int
    filter: Filter | None
    preset: PresetName
    embeddings: Embeddings | str | Path | None
    reranker: Reranker | None
    ranker: Ranker
    selection: Method | Selector
    device: str | None


class Settings:
    """Checked options. No model is loaded until it is asked for."""

    def __init__(self, options: Options) -> None:
        refuse_unknown(options, list(Options.__annotations__))
        self._options = options
        self._preset = get_preset(options.get("preset", "default"))
        compile_filter(options.get("filter"))
        selection = options.get("selection", "dpp")
        self.fields: dict[str, Any] = {  # the retriever's fields that need no loading
            "k": check_k(options.get("k", 5)),
            "filter": options.get("filter"),
            "selector": selection if isinstance(selection, Selector) else Selector(selection),
        }
        _check_type(options, "reranker", Reranker, "a reranker, such as CrossEncoderReranker(name)")
        _check_type(options, "ranker", Ranker, "a HybridRanker or a PointwiseRanker")
        _check_type(
            options, "embeddings", Embeddings | str | Path, "LangChain Embeddings or a model name"
        )
        if "ranker" in options and "reranker" in options:
            raise DSRError("Pass the reranker inside the ranker: HybridRanker(reranker=...).")

        given, device = options.get("embeddings"), options.get("device")
        self.embeddings = (
            given if isinstance(given, Embeddings) else self._preset.embedder(given, device)
        )

    def load_ranker(self, embeddings: Embeddings) -> Ranker:
        """The ranker for an index with this embedder."""
        if ranker := self._options.get("ranker"):
            return ranker
        preset = self._preset
        is_own = embedder_label(embeddings) == embedder_label(preset.embeddings)
        if "reranker" in self._options or not (is_own or preset.reranks_any_embedder):
            return type(preset.ranker)(self._options.get("reranker"))  # without the preset's tuning
        return replace(preset.ranker, reranker=preset.load_reranker(self._options.get("device")))


def check_k(k: Any) -> int:
    if isinstance(k, bool) or not hasattr(k, "__index__") or k < 1:
        raise DSRError(f"k must be a whole number of at least 1, not {k!r}.")
    return min(int(k), 2**31 - 1)


def refuse_unknown(given: Any, known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise DSRError(
                f"Unknown option {name!r}.{suggest(name, [*known, 'index_dir'])} "
                f"The options are: {', '.join(known)}."
            )


def _check_type(
    options: Options, name: Literal["reranker", "ranker", "embeddings"], kind: Any, wanted: str
) -> None:
    if (value := options.get(name)) is not None and not isinstance(value, kind):
        raise DSRError(f"{name} takes {wanted}, not {value!r}.")
