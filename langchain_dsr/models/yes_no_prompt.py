"""The prompt that SkillRouter's and Qwen3's rerankers were trained on, as token ids."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from tokenizers import Tokenizer

from langchain_dsr.errors import DSRError
from langchain_dsr.models.packing import Prompt

SYSTEM = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and "
    'the Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n'
    "<|im_start|>user\n"
)
SUFFIX = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
MARKERS = ("<|im_start|>", "<|im_end|>", "<think>", "</think>")

MAX_TOKENS = 4096
MAX_INSTRUCTION_TOKENS = 1024
# A query that leaves a document less than its name and description is read in parts,
LEAST_DOCUMENT_TOKENS = 128
# each of which leaves room for a whole one.
WHOLE_DOCUMENT_TOKENS = 1024


class YesNoPrompt:
    """Turns (query, document) pairs into prompts, and knows the ids of the two answers."""

    def __init__(self, tokenizer: Any, instruction: str) -> None:
        # The same tokenizer without its added tokens, so that typed markers stay text.
        # `split_special_tokens` would miss <think> and <tool_call>, which Qwen3 does not flag.
        backend = tokenizer.backend_tokenizer
        self._plain = Tokenizer(backend.model)
        self._plain.normalizer = backend.normalizer
        self._plain.pre_tokenizer = backend.pre_tokenizer

        words = (*MARKERS, "yes", "no")
        ids = {word: tokenizer.encode(word, add_special_tokens=False) for word in words}
        if lacking := [word for word in words if len(ids[word]) != 1]:
            raise DSRError(
                f"The reranker's tokenizer has no token for {lacking[0]!r}. "
                "Pass a Qwen3 reranker that comes with its own tokenizer."
            )
        head, tail, joined = self._encode(["<Document>:", " the", "<Document>: the"])
        if head + tail != joined:
            raise DSRError(
                "The reranker's tokenizer does not split words as Qwen's does. "
                "Pass a Qwen3 reranker that comes with its own tokenizer."
            )
        self.yes, self.no = ids["yes"][0], ids["no"][0]
        self._system = tuple(tokenizer.encode(SYSTEM, add_special_tokens=False))
        self._suffix = tuple(tokenizer.encode(SUFFIX, add_special_tokens=False))
        self._room = MAX_TOKENS - len(self._suffix)
        self._opening, self._closing = self._encode(
            [f"<Instruct>: {instruction}\n\n<Query>:", "\n\n<Document>:"]
        )
        if len(self._opening) > MAX_INSTRUCTION_TOKENS:
            raise DSRError(
                f"The reranker's instruction is over {MAX_INSTRUCTION_TOKENS:,} tokens. Shorten it."
            )

    def build(self, pairs: Sequence[tuple[str, str]]) -> list[list[Prompt]]:
        """Return each pair's prompts: one, or one for each part of a query too long to fit.

        Qwen's tokenizer always starts a token at the space after a colon, so a query and a
        document are each encoded once and still give the ids of the joined text.
        """
        prefixes = {query: self._prefixes(query) for query in {query for query, _ in pairs}}
        texts = list({text for _, text in pairs})
        documents = dict(zip(texts, self._encode([f" {text}" for text in texts]), strict=True))
        return [
            [
                Prompt(prefix, documents[text][: self._room - len(prefix)] + self._suffix)
                for prefix in prefixes[query]
            ]
            for query, text in pairs
        ]

    def _prefixes(self, query: str) -> list[tuple[int, ...]]:
        start = self._system + self._opening
        (whole,) = self._encode([f" {query}\n\n<Document>:"])
        if len(start) + len(whole) + LEAST_DOCUMENT_TOKENS <= self._room:
            return [start + whole]
        (ids,) = self._encode([f" {query}"])
        most = self._room - WHOLE_DOCUMENT_TOKENS - len(start) - len(self._closing)
        size = ceil(len(ids) / ceil(len(ids) / most))
        return [start + ids[at : at + size] + self._closing for at in range(0, len(ids), size)]

    def _encode(self, texts: list[str]) -> list[tuple[int, ...]]:
        return [tuple(encoding.ids) for encoding in self._plain.encode_batch_fast(texts)]
