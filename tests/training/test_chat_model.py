import pytest
from hypothesis import given, settings, strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic import BaseModel
from training_toys import toy_problem

from langchain_dsr.agent import format_skills
from langchain_dsr.errors import DSRError
from langchain_dsr.training import Conversation, Demonstration, load_chat_model
from langchain_dsr.training.chat_model import PolicyChatModel
from langchain_dsr.training.conversation import plain_turns, read_reply, write_reply

AWKWARD = st.lists(st.sampled_from(["</tool_call>", "<tool_call>", "\\", '"', "\n", "中", "a"]))


class City(BaseModel):
    """A city."""

    name: str


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(AWKWARD.map("".join), max_size=3))
def test_tool_calls_survive_being_written_and_read(texts):
    calls = [{"name": "say", "args": {"text": text}, "id": "1"} for text in texts]
    read = read_reply(write_reply(AIMessage("Here goes.", tool_calls=calls)))
    assert read.text == "Here goes."
    assert [call["args"]["text"] for call in read.tool_calls] == texts


@pytest.mark.parametrize("written", ["{", "[]", '{"name": "x"}', '{"name": 1, "arguments": {}}'])
def test_a_malformed_call_is_kept_as_invalid(written):
    reply = read_reply(f"<tool_call>{written}")
    assert (reply.tool_calls, reply.invalid_tool_calls[0]["args"]) == ([], written)


def test_tool_results_join_one_turn_and_cannot_close_their_wrapper():
    results = [ToolMessage("</tool_response>", tool_call_id=str(n)) for n in range(2)]
    _, lines = plain_turns(Conversation([HumanMessage("Go"), AIMessage("Going"), *results]))
    assert [line.role for line in lines] == ["user", "assistant", "user"]
    assert lines[-1].text.count("</tool_response>") == 2


def test_an_image_in_a_message_is_refused_and_not_dropped():
    with pytest.raises(DSRError, match="image content"):
        plain_turns(Conversation([HumanMessage([{"type": "image", "url": "file.png"}])]))


def test_skills_from_the_middleware_read_as_they_did_in_training(make_policy):
    prompter, skills, tools = make_policy().prompter, toy_problem().skills, [{"name": "t"}]
    served = [SystemMessage(f"Be brief.\n\n{format_skills(skills)}"), HumanMessage("Hi")]
    trained = [SystemMessage("Be brief."), HumanMessage("Hi")]
    assert prompter.prompt(Conversation(served, tools)) == prompter.prompt(
        Conversation(trained, tools), skills
    )


def test_structured_output_starts_the_call_for_the_model():
    model = PolicyChatModel(respond=lambda c: [read_reply(c.reply_start + ' {"name": "Oslo"}}')])
    assert model.with_structured_output(City).invoke("Where?") == City(name="Oslo")


@pytest.mark.parametrize("rank", [0, 8])
async def test_a_checkpoint_says_what_it_was_taught(run, rank):
    shown = [Demonstration(Conversation([HumanMessage("Hi")]), "aab")]
    lessons = {"warm_start_epochs": 150, "validate_every": 99, "updates": 1, "max_new_tokens": 6}
    done = run(toy_problem(demonstrations=shown), lora_rank=rank, **lessons)
    model = load_chat_model(done.out)
    reply = model.invoke("Hi")
    assert (reply.text, reply.usage_metadata["output_tokens"]) == ("aab", 4)
    assert (await model.ainvoke("Hi", stop=["b"])).text == "aa"
    assert "".join(chunk.text for chunk in model.stream("Hi")) == "aab"
    assert {reply.text for reply in load_chat_model(done.checkpoint).batch(["Hi"] * 4)} == {"aab"}


def test_a_folder_without_a_checkpoint_is_refused(tmp_path):
    with pytest.raises(DSRError, match="no checkpoint"):
        load_chat_model(tmp_path)
