"""Put a checkpoint back into service."""

import os
from pathlib import Path
from random import Random
from threading import Lock

from langchain_core.messages import AIMessage

from langchain_dsr.errors import DSRError
from langchain_dsr.models.runtime import pick_device
from langchain_dsr.training.chat_model import PolicyChatModel
from langchain_dsr.training.checkpoints import STATE_FILE, RunState, latest_checkpoint
from langchain_dsr.training.config import Skill0Config
from langchain_dsr.training.conversation import Conversation, read_reply
from langchain_dsr.training.policy import Completion, Policy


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
    one_at_a_time = Lock()

    def respond(conversation: Conversation) -> AIMessage:
        with one_at_a_time:
            return _reply(policy, conversation, Random() if temperature else None)

    return PolicyChatModel(respond=respond, model=state.model, skill_tools=skill_tools)


def _reply(policy: Policy, conversation: Conversation, dice: Random | None) -> AIMessage:
    # The compression that the model chose for this image travels in its last reply.
    earlier = [m.response_metadata for m in conversation.messages if isinstance(m, AIMessage)]
    shown_at = earlier[-1].get("compression", 1.0) if earlier else 1.0
    completion = Completion(policy.prompter.prompt(conversation, (), shown_at), dice)
    policy.sampler().write([completion])
    action, compression = policy.read(completion, conversation.reply_start)
    read, written = len(completion.prompt.tokens), len(completion.tokens)
    reply = read_reply(action)
    reply.usage_metadata = {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
    }
    reply.response_metadata = {
        "model_name": policy.name,
        "finish_reason": "length" if written >= policy.config.max_new_tokens else "stop",
        "compression": compression or 1.0,
    }
    return reply
