from functools import partial

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from langchain_dsr import BiEncoderReranker, CrossEncoderReranker, DSRError, TransformerEmbeddings
from langchain_dsr.models.batching import in_batches
from langchain_dsr.models.encoder import Encoder
from langchain_dsr.routing.presets import PRESETS

TEXTS = ["Short.", "A much longer text about plum jam and how to boil it. " * 5, "Mid-length text."]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize("name", [PRESETS["default"].embeddings.name, MINILM])
def test_embeddings_match_sentence_transformers(name):
    ours = np.array(TransformerEmbeddings(name).embed_documents(TEXTS))
    oracle = (
        SentenceTransformer(name, device="cpu").float().encode(TEXTS, normalize_embeddings=True)
    )
    assert (ours * oracle).sum(axis=1).min() > 0.999


def test_texts_in_one_row_do_not_see_each_other():
    encoder = Encoder(PRESETS["default"].embeddings.name)
    encoder.model.float()
    texts = [TEXTS[1] * 2, *TEXTS[::2]]  # the first is longer than the attention window
    encode = partial(encoder.encode, max_tokens=120)
    alone = torch.cat([encode([text]) for text in texts])
    torch.testing.assert_close(encode(texts), alone, atol=1e-5, rtol=0)


def test_scores_match_sentence_transformers():
    pairs = [("how to make jam", text) for text in TEXTS]
    oracle = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu").predict(pairs)
    np.testing.assert_allclose(CrossEncoderReranker().score(pairs), oracle, atol=0.2)


def test_a_second_embedder_scores_by_cosine_and_remembers_skills(monkeypatch):
    reranker = BiEncoderReranker()
    oracle = SentenceTransformer(reranker.embeddings.name)
    pairs = [(query, text) for query in ("tidy a table", "make bread") for text in TEXTS[::2]]
    expected = [oracle.similarity(*map(oracle.encode, pair)).item() for pair in pairs]
    np.testing.assert_allclose(reranker.score(pairs), expected, atol=0.02)
    monkeypatch.setattr(reranker.embeddings, "embed_documents", None)
    np.testing.assert_allclose(reranker.score(pairs[::-1]), expected[::-1], atol=0.02)
    assert reranker.score([]) == []


def test_models_that_will_not_do(tmp_path):
    with pytest.raises(DSRError, match="another kind of model"):
        CrossEncoderReranker(MINILM)
    with pytest.raises(DSRError, match="would not load"):
        TransformerEmbeddings(str(tmp_path)).embed_query("x")
    with pytest.raises(DSRError, match="device 'gpu0'"):
        CrossEncoderReranker(device="gpu0")


def test_a_model_without_its_tokenizer_is_refused(tmp_path):
    CrossEncoderReranker().model.save_pretrained(tmp_path)
    with pytest.raises(DSRError, match="would not load"):
        CrossEncoderReranker(str(tmp_path))


def test_batches_keep_to_the_tokens_and_halve_when_memory_runs_out():
    lengths, tried = [5, 30, 10, 10, 20, 10, 5, 10], []

    def forward(batch):
        tried.append(len(batch) * max(lengths[index] for index in batch))
        if tried[-1] > 40:
            raise torch.OutOfMemoryError
        return torch.tensor(batch)

    assert in_batches(lengths, forward, 120).tolist() == list(range(8))
    assert tried[:3] == [120, 60, 30]
    lengths[1] = 50
    with pytest.raises(DSRError, match="one input of 50 tokens"):
        in_batches(lengths, forward, 120)
