"""From a conversation and its skills to the tokens that the model reads, and back to text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import TemplateError

from langchain_dsr.agent.prompt import SEPARATOR, format_skills
from langchain_dsr.errors import DSRError, first_line
from langchain_dsr.library import Skill
from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.conversation import Conversation, Line, plain_turns
from langchain_dsr.training.policy.network import Network
from langchain_dsr.training.policy.vision import Patch, Picture
from langchain_dsr.training.rendering import COMPRESSION_REQUEST, render_context


class Prompt(NamedTuple):
    """Tokens, and the piece of an image that each negative one stands for."""

    tokens: list[int]
    patches: dict[int, Patch]


class Prompter:
    """Writes the prompts of one model."""

    def __init__(self, network: Network, config: Skill0Config) -> None:
        self._network = network
        self._config = config
        self._tokenizer = tokenizer = network.tokenizer
        special = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        self._control = re.compile("|".join(map(re.escape, special)))
        # The rollouts of a group begin alike, and so should share one pass of the image encoder.
        self._picture = lru_cache(maxsize=64)(self._draw)
        ends = network.model.generation_config.eos_token_id
        self.ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._anchor = self._encode("a")
        self._has_system_turn = self._shows_system_turn()

    def prompt(
        self, conversation: Conversation, skills: Sequence[Skill] = (), compression: float = 1.0
    ) -> Prompt:
        """The prompt for the next reply. `compression` applies when rendering is on."""
        chat, picture = self._chat(conversation, skills, compression)
        tokens = self._encode(self._template(chat) + conversation.reply_start)
        if picture:
            at = tokens.index(self._network.model.config.image_token_id)
            tokens[at : at + 1] = picture.tokens
        self._require_room(len(tokens), self._config.max_new_tokens)
        return Prompt(tokens, picture.patches if picture else {})

    def reply(self, prompt: Prompt, text: str) -> list[int]:
        """The tokens with which the model would say `text`, and end its turn."""
        chat: list[dict[str, Any]] = [{"role": "user", "content": "?"}]
        text = self._inert(text)
        answered = [*chat, {"role": "assistant", "content": text}]
        before, whole = self._template(chat), self._template(answered, open_reply=False)
        tokens = self._encode(whole[len(before) :] if whole.startswith(before) else text)
        end = next((n for n, token in enumerate(tokens) if token in self.ends), None)
        tokens = [*tokens, self._tokenizer.eos_token_id] if end is None else tokens[: end + 1]
        self._require_room(len(prompt.tokens), len(tokens))
        return tokens

    def text(self, tokens: Sequence[int]) -> str:
        """What the model wrote. At the start of a text, SentencePiece would drop a space."""
        return self._tokenizer.decode(
            [*self._anchor, *tokens], skip_special_tokens=True, clean_up_tokenization_spaces=False
        ).partition("a")[2]

    def _chat(
        self, conversation: Conversation, skills: Sequence[Skill], compression: float
    ) -> tuple[list[dict[str, Any]], Picture | None]:
        system, lines = plain_turns(conversation)
        rendering, drawn = self._config.rendering, []
        if skills and rendering and rendering.skills:
            drawn.append(Line("skill", format_skills(skills)))
        elif skills:
            system.append(format_skills(skills))
        if not lines:
            raise DSRError("The conversation has no message to reply to. Add a user's message.")
        if rendering and rendering.history and len(lines) > 2:
            drawn += lines[1:-1]
            lines = [Line("user", f"{lines[0].text}\n\n{lines[-1].text}")]
        if rendering:
            lines[-1] = Line(lines[-1].role, f"{lines[-1].text}\n\n{COMPRESSION_REQUEST}")
        if system and not self._has_system_turn:
            lines[0] = Line(lines[0].role, SEPARATOR.join([*system, lines[0].text]))
            system = []
        opening = [Line("system", SEPARATOR.join(system))] if system else []
        chat: list[dict[str, Any]] = [
            {"role": role, "content": self._inert(text)} for role, text in opening + lines
        ]
        if not drawn:
            return chat, None
        first = chat[len(opening)]
        first["content"] = [{"type": "image"}, {"type": "text", "text": first["content"]}]
        return chat, self._picture(tuple(drawn), compression)

    def _draw(self, lines: tuple[Line, ...], compression: float) -> Picture:
        assert self._network.vision is not None
        return self._network.vision.look(render_context(lines, compression, self._config.rendering))

    def _shows_system_turn(self) -> bool:
        """Some templates refuse one, and some drop it, and the skills with it."""
        chat = [{"role": "system", "content": "§§"}, {"role": "user", "content": "?"}]
        try:
            return "§§" in self._template(chat)
        except DSRError:
            return False

    def _template(self, chat: list[dict[str, Any]], *, open_reply: bool = True) -> str:
        if self._network.vision:  # their templates want content as a list of parts
            chat = [turn | {"content": _parts(turn["content"])} for turn in chat]
        # The whole reply is the action, so a model that could think aloud first is told not to.
        try:
            return self._tokenizer.apply_chat_template(
                chat, tokenize=False, add_generation_prompt=open_reply, enable_thinking=False
            )
        except TemplateError as error:
            raise DSRError(
                f"The model's chat template refuses the conversation: {first_line(error)}. "
                "Begin it with a user's message, or use another model."
            ) from error

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def _inert(self, text: str) -> str:
        """Break up what would be read as a control token, so that text cannot forge a turn."""
        return self._control.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)

    def _require_room(self, prompt: int, reply: int) -> None:
        if prompt + reply > self._network.max_length:
            raise DSRError(
                f"A prompt of {prompt:,} tokens and a reply of {reply:,} are past the model's "
                f"length of {self._network.max_length:,}. Use a model with a longer context, lower "
                "max_new_tokens, or shorten the skills or the conversation (for traces, with "
                "--history)."
            )


def _parts(content: str | list[dict[str, str]]) -> list[dict[str, str]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
