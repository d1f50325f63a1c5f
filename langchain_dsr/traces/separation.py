"""Cut the skills out of a prompt, so that training can leave them out or put others in."""

from typing import NamedTuple

from langchain_dsr.agent.prompt import SEPARATOR, LoadedSkill, format_skills, wrap
from langchain_dsr.traces.messages import Message
from langchain_dsr.traces.schema import Place


class Separated(NamedTuple):
    """A prompt without its skills, the skills that were in it, and where they stood."""

    messages: list[Message]
    skills: list[LoadedSkill]
    place: Place | None


def separate(messages: list[Message], offered: list[LoadedSkill]) -> Separated:
    """Match the exact text that was loaded, so that no lookalike in a message counts as a skill."""
    messages = list(messages)
    found = [skill for skill in offered if _holder(messages, wrap(skill)) is not None]
    if found and (place := _cut(messages, format_skills(found))):
        return Separated(messages, found, place)
    # A graph's own node may have laid the skills out in its own way.
    cuts = [
        (skill, _cut(messages, wrap(skill)) or _cut(messages, skill["text"])) for skill in offered
    ]
    places = [place for _, place in cuts if place]
    first = min(places, key=lambda place: (place.message, place.offset), default=None)
    return Separated(messages, [skill for skill, place in cuts if place], first)


def _holder(messages: list[Message], text: str) -> int | None:
    given = (index for index, m in enumerate(messages) if m.role in ("system", "user"))
    return next((index for index in given if text and text in messages[index].content), None)


def _cut(messages: list[Message], text: str) -> Place | None:
    if (index := _holder(messages, text)) is None:
        return None
    before, _, after = messages[index].content.partition(text)
    separator = SEPARATOR if before.endswith(SEPARATOR) and not after else ""
    before = before.removesuffix(separator)
    messages[index] = messages[index].model_copy(update={"content": before + after})
    return Place(message=index, offset=len(before), separator=separator)
