"""Answer a question by searching, as in SKILL0's Search-QA."""

import re
from html import escape

from langchain_core.retrievers import RetrieverLike

from langchain_dsr.errors import DSRError
from langchain_dsr.training.environments.protocol import Step
from langchain_dsr.training.folding import folded
from langchain_dsr.training.tasks import Task

_ACTION = re.compile(r"<(search|answer)>(.*?)</\1>", re.DOTALL | re.IGNORECASE)
_HOW = "Reply with <search>a query</search> or with <answer>a short answer</answer>."


class SearchEnvironment:
    """The task's instruction is the question, and `data["answers"]` lists what is right.

    An answer must match one of them exactly, apart from case, punctuation and English articles.

    Args:
        retriever: Any LangChain retriever, or any runnable from a query to documents.
        documents: How many results of a search the policy sees.
        characters: How much of each. A longer one ends in an ellipsis.
    """

    def __init__(
        self, retriever: RetrieverLike, documents: int = 3, characters: int = 1000
    ) -> None:
        self._retriever = retriever
        self._documents = documents
        self._characters = characters

    def reset(self, task: Task) -> Step:
        """Pose the question."""
        answers = task.data.get("answers")
        if not answers or not isinstance(answers, str | list | tuple):
            raise DSRError('It has no answer to check. Give it data={"answers": ["..."]}.')
        self._answers = [
            _words(str(a)) for a in ([answers] if isinstance(answers, str) else answers)
        ]
        return Step(_HOW)

    def step(self, action: str) -> Step:
        """Search, or judge the answer. Only the first tag in a reply counts."""
        found = _ACTION.search(action)
        if not found or not found[2].strip():
            return Step(_HOW, valid=False)
        if found[1].lower() == "answer":
            right = _words(found[2]) in self._answers
            return Step(reward=float(right), done=True, success=right)
        documents = self._retriever.invoke(found[2].strip())[: self._documents]
        results = "\n".join(f"- {self._excerpt(d.page_content)}" for d in documents)
        return Step(f"<information>\n{results or 'Nothing was found.'}\n</information>")

    def _excerpt(self, text: str) -> str:
        cut = text[: self._characters] + ("…" if len(text) > self._characters else "")
        return escape(cut, quote=False)


def _words(text: str) -> list[str]:
    """A sign and a decimal point are part of a number."""
    words = re.findall(r"(?<!\w)-?\d+(?:\.\d+)?(?!\w)|\w+", folded(text).replace(",", ""))
    return [word for word in words if word not in {"a", "an", "the"}] or words
