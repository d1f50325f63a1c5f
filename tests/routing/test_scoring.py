"""How evidence is weighed, and how a reranker is blended in."""

import math
from functools import partial

import numpy as np
import pytest

from benchmarks.synthetic import WordEmbeddings, write_skill
from langchain_dsr import DSRError, DSRRetriever
from langchain_dsr.routing import HybridRanker
from langchain_dsr.routing.scoring import Evidence, Weights, weigh

KNOTS = "Tie a bowline, clove hitch, reef knot, sheet bend or figure eight loop in wet rope."


def by_meaning(meaning, **more):
    meaning = np.array(meaning)
    return Evidence(meaning, 0 * meaning, 0 * meaning, 0 * meaning[0])._replace(**more)


@pytest.mark.parametrize("seed", range(5))
def test_odds_equal_a_count_of_the_votes(seed):
    meaning, words, phrases = np.random.default_rng(seed).random((3, 4, 6)) / 4
    w, skills = Weights(), range(6)

    def logit(p, s):
        kept = words[p][s] * (1 - w.lone_word / 2)
        return w.meaning * meaning[p][s] + w.words * kept + w.phrases * phrases[p][s]

    votes = [0.0] * 6
    for part in range(4):
        odds = [math.exp(logit(part, s) + logit(0, s)) for s in skills]
        chances = [one / sum(odds) for one in odds]
        say = sum(chance**2 for chance in chances) ** w.focus
        votes = [vote + say * chance for vote, chance in zip(votes, chances, strict=True)]
    scores = weigh(Evidence(meaning, words, words / 2, np.zeros(6), phrases), w)
    np.testing.assert_allclose(np.exp(scores.log_odds), np.array(votes) / sum(votes))


def test_a_need_keeps_its_say_when_its_skill_has_copies():
    meaning = [[0.4] * 6, [0.7] * 5 + [0], [0] * 5 + [0.7]]
    copies = np.equal.outer(*[np.arange(6) < 5] * 2)
    odds = np.exp(weigh(by_meaning(meaning, copies=copies), Weights()).log_odds)
    assert odds[:5].sum() > odds[5] > odds[0]
    assert np.exp(weigh(by_meaning(meaning), Weights()).log_odds)[:5].sum() < 0.2


def test_another_script_is_credited_only_with_what_words_gave_the_others():
    def lead(words):
        evidence = by_meaning(
            [[0.5] * 3], words=np.array([words]), other_script=np.array([0, 0, 1])
        )
        odds = weigh(evidence, Weights()).log_odds
        return odds[2] - odds[:2]

    assert lead([0.0, 0, 0]) == pytest.approx([0, 0])
    behind, ahead = lead([3.0, 0, 0])
    assert behind < 0 < ahead


def test_script_shares_follow_edits(tmp_path, open_plain):
    write_skill(tmp_path / "library", "rose", "Обрезка роз зимой", "Обрезка")
    retriever = open_plain(tmp_path / "library")
    for description, share in [("Обрезка роз зимой", 4 / 5), ("Prune roses yearly", 1 / 5)]:
        write_skill(tmp_path / "library", "rose", description, "Обрезка")
        retriever.sync()
        with retriever.index.reading() as (_, view):
            assert view.lexicon.non_latin == pytest.approx([share])


class Prefers:
    def __init__(self, word, scale=1.0):
        self.word, self.scale, self.calls = word, scale, 0

    def score(self, pairs):
        self.calls += 1
        return [self.scale * (self.word in text) - 7 for _, text in pairs]


def test_a_rerankers_weight_counts_and_its_scale_does_not(fruit, open_plain):
    def scores(weight, scale):
        ranker = HybridRanker(Prefers("plum", scale), weight)
        retriever = open_plain(fruit).model_copy(update={"ranker": ranker})
        return {doc.id: doc.metadata["score"] for doc in retriever.invoke("press apples")}

    assert [next(iter(scores(weight, 1))) for weight in (0, 0.2, 1)] == ["apple", "apple", "plum"]
    assert scores(0.4, 0.01) == pytest.approx(scores(0.4, 100))
    assert scores(0.4, 0).keys() == scores(0, 1).keys()
    with pytest.raises(DSRError, match="from 0 to 1"):
        HybridRanker(reranker_weight=2)


@pytest.mark.parametrize(
    ("query", "calls"), [("something sweet", 1), ("что-нибудь сладкое", 0), (KNOTS, 0)]
)
def test_a_small_reranker_reads_only_where_words_leave_doubt(fruit, open_plain, query, calls):
    write_skill(fruit, "knots", KNOTS)
    retriever = open_plain(fruit)
    retriever.ranker = HybridRanker(Prefers("plum"), only_in_doubt=True)
    retriever.invoke(query)
    assert retriever.ranker.reranker.calls == calls


def test_a_users_models_get_none_of_the_presets_tuning(fruit, tmp_path):
    opened = partial(
        DSRRetriever.from_directory, fruit, tmp_path / "i", embeddings=WordEmbeddings()
    )
    assert opened().ranker == HybridRanker()
    assert opened(reranker=(own := Prefers("plum"))).ranker == HybridRanker(own)
