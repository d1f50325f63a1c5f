"""Fixtures import what they need themselves: the GPU tests run with only torch and transformers."""

import pytest


@pytest.fixture(autouse=True)
def _own_cache_folder(tmp_path_factory, monkeypatch):
    """Keep default indexes out of the user's cache, and downloaded models in it."""
    from huggingface_hub.constants import HF_HOME

    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def bundled(tmp_path_factory):
    """The default preset, with its real models, over the bundled skills."""
    from langchain_dsr import DSRRetriever, bundled_skills

    return DSRRetriever.from_directory(bundled_skills(), tmp_path_factory.mktemp("bundled"))


@pytest.fixture
def open_plain(tmp_path):
    """Open a library with a bag-of-words embedder, where the models are not what is tested."""
    from benchmarks.synthetic import WordEmbeddings
    from langchain_dsr import DSRRetriever

    def open_(library, index=tmp_path / "index", **options):
        defaults = {"embeddings": WordEmbeddings(), "reranker": None}
        return DSRRetriever.from_directory(library, index, **defaults | options)

    return open_


@pytest.fixture
def fruit(tmp_path):
    """A library of three."""
    from benchmarks.synthetic import write_skill

    root = tmp_path / "fruit"
    write_skill(root, "apple", "Press apples into cider.", extra="tags: drink, autumn\nprice: 3")
    write_skill(root, "lemon", "Squeeze lemons for lemonade.", extra="tags: [drink]\nprice: 10")
    write_skill(root, "plum", "Boil plums into jam.")
    return root
