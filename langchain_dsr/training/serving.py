"""Put a checkpoint back into service."""

import os
from collections.abc import Iterator
from pathlib import Path
from random import Random

from langchain_core.messages import AIMessage

from langchain_dsr.errors import DSRError
from langchain_dsr.models.runtime import pick_device
from langchain_dsr.training.chat_model import PolicyChatModel
from langchain_dsr.training.checkpoints import STATE_FILE, RunState, latest_checkpoint
from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.conversation import Conversation, read_reply
from langchain_dsr.training.policy import Completion, Policy
from langchain_dsr.training.policy.shared_sampler import SharedSampler


def load_chat_model(
    path: str | os.PathLike[str],
    *,
    temperature: float = 0.0,
    max_new_tokens: int | None = None,
    device: str | None = None,
    skill_tools: bool = False,
) -> PolicyChatModel:
    """Load a checkpoint as a chat model that is prompted exactly as it was in training.

    Args:
        path: A run's folder, or a checkpoint in it.
        temperature: 0 is greedy, as validation was.
        max_new_tokens: By default, as in training.
        skill_tools: Offer it the middleware's tools that search for and load skills. It was
            neither trained nor validated with them, which matters more the smaller it is.
    """
    folder = Path(path).expanduser()
    checkpoint = folder if (folder / STATE_FILE).exists() else latest_checkpoint(folder)
    if checkpoint is None:
        raise DSRError(f"There is no checkpoint in {folder}. Pass the `out` folder of a run.")
    state = RunState.load(checkpoint)
    changes = {
        "temperature": temperature or 1.0,
        "max_new_tokens": max_new_tokens or state.config.max_new_tokens,
        "bf16": False if state.config.bf16 is False else None,
    }
    config = Skill0Config(**state.config.model_dump() | changes)
    policy = Policy(state.model, config, pick_device(device), checkpoint)
    sampler = SharedSampler(policy)

    def respond(conversation: Conversation) -> Iterator[AIMessage]:
        # The compression that the model chose for this image travels in its last reply.
        earlier = [m.response_metadata for m in conversation.messages if isinstance(m, AIMessage)]
        shown_at = earlier[-1].get("compression", 1.0) if earlier else 1.0
        prompt = policy.prompter.prompt(conversation, (), shown_at)
        unsure = max(map(len, ["<tool_call>", *config.stop]))
        for completion, is_whole in sampler.write(prompt, Random() if temperature else None):
            reply = _message(policy, completion, conversation.reply_start)
            if is_whole:
                yield reply
            elif not config.rendering:  # with it, a tag of any length may yet be taken out
                # The end may be the start of a call or of a stop string.
                yield reply.model_copy(update={"content": reply.text[:-unsure].rstrip()})

    room = policy.network.max_length - config.max_new_tokens
    return PolicyChatModel(
        respond=respond,
        model=state.model,
        skill_tools=skill_tools,
        profile={"max_input_tokens": room, "tool_calling": True},  # tells middleware when to trim
    )


def _message(policy: Policy, completion: Completion, reply_start: str) -> AIMessage:
    action, compression = policy.read(completion, reply_start)
    read, written = len(completion.prompt.tokens), len(completion.tokens)
    ended = completion.tokens[-1] in policy.prompter.ends
    reply = read_reply(action)
    reply.usage_metadata = {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
    }
    reply.response_metadata = {
        "model_name": policy.name,
        "finish_reason": "stop" if ended or written < policy.config.max_new_tokens else "length",
        "compression": compression or 1.0,
    }
    return reply
