"""A checkpoint as a chat model: streams, batches, and what it keeps between calls."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Event

import pytest
from langchain_core.messages import AIMessage
from training_toys import toy_config, toy_problem

from langchain_dsr.errors import DSRError
from langchain_dsr.training import Skill0Trainer, load_chat_model
from langchain_dsr.training.policy.network import Network
from langchain_dsr.training.policy.sampling import Sampler
from langchain_dsr.training.policy.shared_sampler import SharedSampler

CALL = '<tool_call>\n{"name": "go", "arguments": {"to": "é"}}\n</tool_call>'
PROSE = "A first sentence, with 中文 in it.\nAnd a second one that goes on for a while."


@pytest.fixture(scope="module")
def checkpoint(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("served")
    Skill0Trainer(tiny, toy_problem(), out, toy_config(updates=1)).train(progress=False)
    return out


@pytest.fixture
def passes(monkeypatch):
    """How many tokens each forward pass read."""
    sizes, logits = [], Network.logits

    def spy(self, tree, nodes, cache=None):
        if cache is not None:
            sizes.append(len(tree) - cache.get_seq_length())
        return logits(self, tree, nodes, cache)

    monkeypatch.setattr(Network, "logits", spy)
    return sizes


@pytest.fixture
def saying(checkpoint, monkeypatch):
    """A model that writes this text, a byte at a time, whatever it is asked."""

    def load(text):
        def extend(self, live, rows, logits):
            live[0].tokens.append([*self._network.tokenizer.encode(text), 0][len(live[0].tokens)])

        monkeypatch.setattr(Sampler, "_extend", extend)
        return load_chat_model(checkpoint, max_new_tokens=500)

    return load


def gist(reply):
    calls = [(call["name"], call["args"]) for call in reply.tool_calls]
    reason = reply.response_metadata["finish_reason"]
    return reply.text, calls, len(reply.invalid_tool_calls), reason, reply.usage_metadata


@pytest.mark.parametrize("stop", [None, ["second one"]])
@pytest.mark.parametrize("ending", ["", f"\n{CALL}\nDone.", '<tool_call>{"name": "go"'])
async def test_a_stream_comes_in_pieces_and_adds_up_to_the_reply(saying, ending, stop):
    model = saying(PROSE + ending)
    whole = model.invoke("Hi", stop=stop)
    assert (whole.text == PROSE.partition("second one")[0]) if stop else PROSE in whole.text
    for first, *rest in (
        list(model.stream("Hi", stop=stop)),
        [chunk async for chunk in model.astream("Hi", stop=stop)],
    ):
        assert len(rest) > 10
        assert gist(sum(rest, first)) == gist(whole)


def test_it_states_the_longest_prompt_that_it_takes(checkpoint):
    model = load_chat_model(checkpoint)
    room = model.profile["max_input_tokens"] - model.invoke("").usage_metadata["input_tokens"]
    assert model.invoke("x" * room).usage_metadata["output_tokens"] > 0
    with pytest.raises(DSRError, match="past the model's length"):
        model.invoke("x" * (room + 1))


def test_an_empty_reply_streams_as_one(saying):
    assert [chunk.text for chunk in saying("").stream("Hi")] == [""]


def test_a_stream_that_is_left_stops_the_model(saying, passes, monkeypatch):
    model, left, report = saying(PROSE * 5), Event(), SharedSampler._report

    def wait_for_the_reader(self, order):
        assert len(order.tokens) < 30 or left.wait(60)
        return report(self, order)

    monkeypatch.setattr(SharedSampler, "_report", wait_for_the_reader)
    stream = model.stream("Hi")
    next(stream)
    stream.close()
    left.set()
    assert len(passes) < 31
    written = model.invoke("Hi").usage_metadata["output_tokens"]
    assert len(passes) - written <= 30


def test_calls_at_once_get_their_own_replies_in_fewer_passes(checkpoint, passes, monkeypatch):
    monkeypatch.setattr("langchain_dsr.training.policy.shared_sampler._GATHER_SECONDS", 0.2)
    prompts = [f"Question {n}" for n in range(4)]
    alone = [load_chat_model(checkpoint, max_new_tokens=9).invoke(p).text for p in prompts]
    one_by_one, model = len(passes), load_chat_model(checkpoint, max_new_tokens=9)
    with ThreadPoolExecutor(4) as threads:
        assert [reply.text for reply in threads.map(model.invoke, prompts)] == alone
    assert len(set(alone)) > 1
    assert len(passes) - one_by_one < one_by_one


def test_the_next_turn_reads_only_what_is_new(checkpoint, passes):
    first = ["A long opening. " * 80]
    second = [*first, AIMessage("Yes?"), "Go on."]
    fresh = load_chat_model(checkpoint).invoke(second)
    model = load_chat_model(checkpoint)
    model.invoke(first)
    passes.clear()
    assert model.invoke(second).text == fresh.text
    assert sum(passes) < 60 < 1200 < fresh.usage_metadata["input_tokens"]


def test_a_failed_call_does_not_spoil_the_next(checkpoint, monkeypatch):
    model = load_chat_model(checkpoint)
    expected, extend, fails = model.invoke("Hi").text, Sampler._extend, cycle([True] + [False] * 9)

    def flaky(self, *args):
        if next(fails):
            self._cache.layers[0].crop(-1)
            raise DSRError("out of luck")
        extend(self, *args)

    monkeypatch.setattr(Sampler, "_extend", flaky)
    with pytest.raises(DSRError, match="out of luck"):
        model.invoke("Hi")
    assert model.invoke("Hi").text == expected
