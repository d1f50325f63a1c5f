"""Every back end on CUDA, with random weights. Needs only torch, transformers and pytest."""

import gc
import json
import random
from contextlib import contextmanager

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

from benchmarks.reranker_speed import PublishedLoop, save_random_qwen3
from langchain_dsr.errors import DSRError
from langchain_dsr.models import loading, packing
from langchain_dsr.models.causal import CausalReranker
from langchain_dsr.models.cross_encoder import CrossEncoderReranker
from langchain_dsr.models.encoder import Encoder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

WORDS = ["sort", "rows", "plot", "sales", "split", "a", "report", "by", "month", "quickly"]
BACK_ENDS = {
    "causal": (CausalReranker, "qwen3"),
    "cross-encoder": (CrossEncoderReranker, "bert"),
    "encoder": (Encoder, "bert"),
    "last-token encoder": (Encoder, "qwen3"),
}


def make_pairs(count):
    draw = random.Random(0)

    def text(length):
        return " ".join(draw.choices(WORDS, weights=[draw.random() for _ in WORDS], k=length))

    queries = [text(4), text(60), text(200)]
    return [(draw.choice(queries), text(draw.randrange(1, 300))) for _ in range(count)]


def answers(back_end, pairs):
    if isinstance(back_end, Encoder):
        return back_end.encode([text for _, text in pairs])
    return torch.tensor(back_end.score(pairs))


def assert_close(actual, expected, share):
    """Allow an error of this share of the answers' spread, so that a constant cannot pass."""
    assert actual.shape == expected.shape
    assert (actual - expected).norm() < share * (expected - expected.mean(dim=0)).norm()


@contextmanager
def spare_memory(size):
    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    save_random_qwen3(root / "qwen3", "small", [" ".join(WORDS * 2)])
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer({word: at for at, word in enumerate(vocabulary)}).save_pretrained(root / "bert")
    config = BertConfig(num_hidden_layers=2, num_labels=1, vocab_size=16, initializer_range=0.05)
    BertForSequenceClassification(config).save_pretrained(root / "bert")
    for kind, pooling in (("qwen3", "lasttoken"), ("bert", "mean")):
        (root / kind / "1_Pooling").mkdir()
        (root / kind / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode": pooling}))
    return root


@pytest.fixture(params=BACK_ENDS)
def load(request, folders):
    back_end, kind = BACK_ENDS[request.param]
    return lambda **options: back_end(str(folders / kind), **options)


def use_float32(monkeypatch):
    monkeypatch.setattr(loading, "pick_dtype", lambda device: torch.float32)


def test_cuda_is_found_and_agrees_with_the_cpu(load, monkeypatch):
    pairs = make_pairs(24)
    default = load()
    assert default.model.device.type == "cuda"
    use_float32(monkeypatch)
    expected = answers(load(device="cpu"), pairs)
    assert_close(answers(load(device="cuda"), pairs), expected, share=0.001)
    assert_close(answers(default, pairs), expected, share=0.1)


def test_a_real_out_of_memory_halves_the_batch(load):
    back_end, pairs = load(), make_pairs(96)
    torch.cuda.reset_peak_memory_stats()
    expected = answers(back_end, pairs)
    needed = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    failures = torch.cuda.memory_stats()["num_ooms"]
    with spare_memory(needed // 3):
        actual = answers(back_end, pairs)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert_close(actual, expected, share=0.1)


def test_no_memory_for_one_input_is_a_clear_error_and_passes(folders):
    reranker = CausalReranker(str(folders / "qwen3"))
    pairs = [("sort rows", "plot sales " * 3000)]
    expected = reranker.score(pairs)
    with spare_memory(0), pytest.raises(DSRError, match="Out of memory on one input"):
        reranker.score(pairs)
    assert reranker.score(pairs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("budget", [1, 3000, 100_000])
def test_packed_scores_round_no_worse_than_the_published_loops(folders, monkeypatch, budget):
    monkeypatch.setattr(packing, "tokens_per_batch", lambda device: budget)
    folder = str(folders / "qwen3")
    pairs = [*make_pairs(48), ("sort rows " * 1500, "plot sales " * 1500)]
    reranker = CausalReranker(folder)
    exact = answers(PublishedLoop(folder, "cuda", torch.float32), pairs)
    published = answers(PublishedLoop(folder, "cuda", reranker.model.dtype), pairs)
    error = (answers(reranker, pairs) - exact).abs().max()
    assert error < 2 * (published - exact).abs().max() + 1e-4
