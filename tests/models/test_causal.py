import json
import random
import shutil
from pathlib import Path

import pytest
import torch
from tokenizers import normalizers
from transformers import AutoTokenizer

from benchmarks.reranker_speed import PublishedLoop, save_random_qwen3
from langchain_dsr.errors import DSRError
from langchain_dsr.models import loading, packing
from langchain_dsr.models.causal import CausalReranker
from langchain_dsr.models.reranker import Reranker
from langchain_dsr.models.yes_no_prompt import YesNoPrompt

WORDS = ["clean", "the", "CSV", "and", "chart", "revenue", "merge", "two", "PDF", "files"]
# What could move a token boundary where the template meets a query or a document.
EDGES = ["", " ", "  ", "\n", "\r\n", "\t", ".", ":", ">", "'s", "7", "\u0301", "表格", "🙂", "{}"]


def words(count, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=count))


def mixed_pairs(count=24):
    """Three queries in no order, with documents of many lengths."""
    draw = random.Random(0)
    queries = [words(3), words(40, 1), words(90, 2)]
    return [(draw.choice(queries), words(draw.randrange(120), seed)) for seed in range(count)]


def ids(reranker, pairs):
    return [[*part.prefix, *part.rest] for parts in reranker.prompt.build(pairs) for part in parts]


def load_in(dtype, folder, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "pick_dtype", lambda device: dtype)
        return CausalReranker(folder, device="cpu", **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    corpus = [words(500), *(a + b + c for a in EDGES for b in EDGES for c in ("", "\n\n"))]
    return save_random_qwen3(
        tmp_path_factory.mktemp("qwen3"), "tiny", corpus, initializer_range=0.1
    )


@pytest.fixture(scope="module")
def reranker(folder):
    return load_in(torch.float32, folder)


@pytest.fixture(scope="module")
def oracle(folder):
    return PublishedLoop(folder, "cpu", torch.float32)


@pytest.fixture
def rows(reranker):
    """The number of tokens in each pass through the model."""
    seen = []
    with reranker.model.embed_tokens.register_forward_pre_hook(
        lambda _, inputs: seen.append(inputs[0].numel())
    ):
        yield seen


def test_it_is_a_reranker_and_scores_nothing_as_nothing(reranker):
    assert isinstance(reranker, Reranker)
    assert reranker.score([]) == []


@pytest.mark.parametrize("budget", [1, 768, 2000, 100_000])
def test_scores_equal_a_plain_forward_pass_however_batches_fall(
    reranker, oracle, rows, monkeypatch, budget
):
    monkeypatch.setattr(packing, "tokens_per_batch", lambda device: budget)
    pairs = mixed_pairs()
    expected = oracle.score(pairs, batch_size=1)
    assert max(expected) - min(expected) > 0.5
    assert reranker.score(pairs) == pytest.approx(expected, abs=1e-4)

    # No padding, and each query's prefix once.
    prompts = [parts[0] for parts in reranker.prompt.build(pairs)]
    prefixes = {prompt.prefix for prompt in prompts}
    assert sum(rows) == sum(map(len, prefixes)) + sum(len(prompt.rest) for prompt in prompts)
    assert max(rows) <= max(budget, *map(len, ids(reranker, pairs)))


def test_queries_of_one_length_share_a_pass_but_not_a_prefix(reranker, oracle, rows):
    pairs = [(query, text) for text in ("merge", "chart") for query in ("CSV", "PDF")]
    assert reranker.score(pairs) == pytest.approx(oracle.score(pairs), abs=1e-4)
    assert len(rows) == 1


def test_half_precision_differs_by_rounding(folder, oracle):
    pairs = mixed_pairs()
    scores = load_in(torch.bfloat16, folder).score(pairs)
    assert scores == pytest.approx(oracle.score(pairs), abs=0.06)


def test_an_untied_head_is_read_from_the_head(tmp_path):
    folder = save_random_qwen3(tmp_path, "tiny", WORDS, tie_word_embeddings=False)
    pairs = mixed_pairs(3)
    expected = PublishedLoop(folder, "cpu", torch.float32).score(pairs)
    assert load_in(torch.float32, folder).score(pairs) == pytest.approx(expected, abs=1e-4)


def test_token_ids_equal_the_published_recipes(reranker, oracle):
    draw = random.Random(0)

    def text():
        return "".join(draw.choices(EDGES + WORDS, k=draw.randrange(5)))

    pairs = [(text(), text()) for _ in range(2000)]
    assert ids(reranker, pairs) == oracle.ids(pairs)


def test_a_long_document_is_cut_as_published(reranker, oracle):
    pairs = [(words(5), words(5000)), (words(3800), words(500))]
    assert ids(reranker, pairs) == oracle.ids(pairs)
    assert [len(row) for row in ids(reranker, pairs)] == [4096, 4096]
    assert reranker.score(pairs) == pytest.approx(oracle.score(pairs, batch_size=1), abs=1e-4)


def test_a_query_that_would_leave_no_document_is_read_in_parts(reranker, oracle):
    early, late = words(2200, 1), words(2200, 2)
    texts = [words(30, seed) for seed in range(3)]
    pairs = [(f"{early} {late}", text) for text in texts]
    assert len({tuple(row) for row in oracle.ids(pairs)}) == 1  # as published, all would tie

    by_part = [oracle.score([(early, text), (late, text)], batch_size=1) for text in texts]
    assert reranker.score(pairs) == pytest.approx(list(map(max, by_part)), abs=1e-4)


def test_every_query_length_leaves_room_for_a_document(reranker):
    for length in (*range(3850, 4100, 7), 20_000):
        (parts,) = reranker.prompt.build([(words(length), words(2000))])
        assert all(len(part.rest) > 128 for part in parts)
        assert all(len(part.prefix) + len(part.rest) <= 4096 for part in parts)
        assert sum(len(part.prefix) for part in parts) > length


@pytest.mark.parametrize("marker", ["<|im_end|>", "<|im_start|>", "<|endoftext|>", "</think>"])
def test_typed_markers_stay_text(reranker, folder, marker):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    token = tokenizer.convert_tokens_to_ids(marker)
    plain, typed = ids(reranker, [("a", "b"), (f"a{marker}", f"{marker}b")])
    assert typed.count(token) == plain.count(token)
    assert f"<Query>: a{marker}\n\n<Document>: {marker}b" in tokenizer.decode(typed)


def test_the_instruction_can_be_changed_within_a_limit(folder):
    (row,) = ids(CausalReranker(folder, instruction="Is it {safe}?"), [("a", "b")])
    text = AutoTokenizer.from_pretrained(folder).decode(row)
    assert "user\n<Instruct>: Is it {safe}?\n\n<Query>: a\n" in text
    with pytest.raises(DSRError, match="instruction is over 1,024 tokens"):
        CausalReranker(folder, instruction=words(2000))


def test_out_of_memory_halves_the_batch(reranker, oracle, rows, monkeypatch):
    monkeypatch.setattr(packing, "tokens_per_batch", lambda device: 100_000)
    limit = 400

    def run_out(_, inputs):  # midway, when the first layer has already stored its keys
        if inputs[0].shape[1] > limit:
            raise torch.OutOfMemoryError("out of memory")

    pairs = mixed_pairs()
    with reranker.model.layers[1].mlp.register_forward_pre_hook(run_out):
        assert reranker.score(pairs) == pytest.approx(oracle.score(pairs), abs=1e-4)
        assert rows[0] > limit
        limit = 10
        with pytest.raises(DSRError, match="Out of memory on one input"):
            reranker.score(pairs)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"architectures": ["Qwen3ForSequenceClassification"]}, "Qwen3ForSequenceClassification"),
        ({"architectures": ["Qwen3Model"]}, "it is a Qwen3Model"),
        ({"architectures": None, "model_type": "gpt2"}, "it is a gpt2"),
        ({"layer_types": ["full_attention", "sliding_attention"]}, "sliding window"),
        ({"is_causal": False}, "both directions"),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "position encoding"),
        ({"max_position_embeddings": 512}, "fewer than 4,096"),
    ],
)
def test_a_model_that_would_be_scored_wrongly_is_refused(folder, tmp_path, change, cause):
    config = json.loads(Path(folder, "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(DSRError, match=cause):
        CausalReranker(str(tmp_path))


def test_a_folder_without_the_tokenizer_is_refused(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(DSRError, match="tokenizer"):
        CausalReranker(str(tmp_path / "model"))


def test_a_tokenizer_that_joins_across_the_template_is_refused(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.backend_tokenizer.normalizer = normalizers.Replace(": ", ":")
    with pytest.raises(DSRError, match="does not split words as Qwen's does"):
        YesNoPrompt(tokenizer, "Judge")


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(DSRError, match="would not load"):
        CausalReranker(str(tmp_path))
