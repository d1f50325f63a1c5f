import numpy as np
import pytest
from langchain_core.vectorstores.utils import maximal_marginal_relevance

from langchain_dsr import DSRError
from langchain_dsr.selection import METHODS, Selector


def problem(seed, count=20, width=12):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(count + 1, width)) + 0.7
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return random.uniform(0.3, 1, count), vectors[1:], vectors[0]


def by_determinants(quality, vectors, query, k, weight, given=()):
    """The published formulas, one at a time, with a whole determinant for every choice."""
    z = [weight * (e - (e @ query) * query) + (1 - weight) * e for e in vectors]
    z = [row / np.linalg.norm(row) for row in z]
    rows = range(len(z))
    kernel = np.array(
        [[quality[i] * (1 + z[i] @ z[j]) / 2 * quality[j] for j in rows] for i in rows]
    )
    chosen = list(given)
    for _ in range(k):
        sets = [[*chosen, i] for i in rows if i not in chosen]
        chosen = max(sets, key=lambda subset: np.linalg.det(kernel[np.ix_(subset, subset)]))
    return sorted(chosen[len(given) :], key=lambda i: -quality[i])


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize(("method", "weight"), [("dpp", 0.85), ("cosine-dpp", 0)])
def test_dpp_matches_brute_force(seed, method, weight):
    arrays = problem(seed)
    assert Selector(method).select(*arrays, 8) == by_determinants(*arrays, 8, weight)


@pytest.mark.parametrize("seed", range(10))
def test_conditioning_matches_brute_force(seed):
    quality, vectors, query = problem(seed)
    picked = Selector().select(quality[:17], vectors[:17], query, 4, given=vectors[17:])
    assert picked == by_determinants(quality, vectors, query, 4, 0.85, given=[17, 18, 19])


@pytest.mark.parametrize("seed", range(10))
def test_mmr_matches_langchain(seed):
    _, vectors, query = problem(seed)
    expected = maximal_marginal_relevance(query, list(vectors), 0.5, 6)
    assert set(Selector("mmr").select(vectors @ query, vectors, query, 6)) == set(expected)


def test_top_k_is_the_highest_qualities():
    quality, vectors, query = problem(0)
    assert Selector("top-k").select(quality, vectors, query, 5) == list(np.argsort(-quality)[:5])


@pytest.mark.parametrize("method", METHODS[:-1])
def test_a_copy_gives_way(method):
    vectors = np.array([[0.6, 0.8, 0], [0.6, 0.8, 0], [0.6, 0, 0.8]])
    assert Selector(method).select(np.array([1, 0.99, 0.8]), vectors, np.eye(3)[0], 2) == [0, 2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("selector", [*map(Selector, METHODS), Selector("dpp", 1)])
@pytest.mark.parametrize("quality", [1, 1e-200, 0])
@pytest.mark.parametrize("case", ["identical", "parallel", "zero"])
def test_degenerate_input_gets_a_full_answer(selector, quality, case):
    query = np.eye(3)[0]
    vector = {"identical": np.array([0.6, 0.8, 0]), "parallel": query, "zero": np.zeros(3)}[case]
    arrays = np.full(5, quality), np.tile(vector, (5, 1)), query
    assert selector.select(*arrays, 3) == [0, 1, 2]
    assert selector.select(*arrays, 99) == [0, 1, 2, 3, 4]


def test_tiny_qualities_choose_as_large_ones_do():
    quality, vectors, query = problem(3)
    select = Selector().select
    assert select(quality * 1e-250, vectors, query, 8) == select(quality, vectors, query, 8)


@pytest.mark.parametrize("seed", range(10))
def test_a_budget_is_kept_and_used(seed):
    costs = np.random.default_rng(seed).integers(50, 900, 20)
    picked = Selector().select(*problem(seed), 20, costs=costs, budget=1500)
    assert 0 <= 1500 - costs[picked].sum() < np.delete(costs, picked).min()


def test_a_mistyped_method_is_named():
    with pytest.raises(DSRError, match="Did you mean 'top-k'"):
        Selector("topk")
