"""Against a real `chroma run` on 127.0.0.1."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.synthetic import WordEmbeddings, made_up_text, write_library, write_skill
from langchain_dsr import DSRError, DSRRetriever, bundled_skills
from langchain_dsr.cli import app
from langchain_dsr.index import chroma, server


class ChromaServer:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [Path(sys.executable).with_name("chroma"), "run", "--path", self.folder]
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen([*command, *address], stdout=subprocess.DEVNULL)
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.1)
        pytest.fail("the server did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    running = ChromaServer(tmp_path_factory.mktemp("server"))
    running.start()
    yield running
    running.stop()


def worker(address, collection, embeddings=None):
    embeddings = embeddings or WordEmbeddings()
    return DSRRetriever.from_server(address, collection, embeddings=embeddings, reranker=None)


def sizes(client):
    return {collection.name: collection.count() for collection in client.list_collections()}


def test_a_worker_follows_the_indexer(running, tmp_path, open_plain):
    library = tmp_path / "library"
    write_library(library, 300)
    indexer = open_plain(library, server=running.url, collection="follow")
    workers = worker(running.url, "follow"), worker(chroma.open_url(running.url), "follow")
    write_skill(library, "fig", "Dry figs.", extra="tags: sweet")
    write_skill(library, "s1", "Edited.")
    shutil.rmtree(library / "s2")
    indexer.sync()
    shutil.rmtree(library)
    for query in ("dry figs", "edited", made_up_text(2, 8), made_up_text(7, 8)):
        expected = [(d.id, d.page_content, d.metadata["source"]) for d in indexer.invoke(query)]
        for one in workers:
            assert [
                (d.id, d.page_content, d.metadata["source"]) for d in one.invoke(query)
            ] == expected
    assert [d.id for d in workers[0].invoke("x", filter={"tags": "sweet"})] == ["fig"]
    assert workers[0].index.embeddings.embedded == []


def test_the_deployment_pages_worker(running, bundled):
    page = (Path(__file__).parents[2] / "docs/deployment.md").read_text("utf-8")
    (line,) = (line for line in page.splitlines() if ".from_server(" in line)
    options = ["--index", str(bundled.index.catalog.folder), "--server", running.url]
    assert (
        "'skills' at" in CliRunner().invoke(app, ["index", str(bundled_skills()), *options]).output
    )
    names = {"DSRRetriever": DSRRetriever}
    exec(line.replace("http://127.0.0.1:8000", running.url), names)
    assert names["retriever"].invoke("chart revenue")[0].id == "plot-charts"


def test_a_collection_is_never_mixed(running, fruit, tmp_path, open_plain):
    at = {"server": running.url, "collection": "mixed"}
    with pytest.raises(DSRError, match="dsr index --server"):
        worker(running.url, "mixed")
    open_plain(fruit, **at)
    write_skill(tmp_path / "other", "fig", "Dry figs.")
    with pytest.raises(DSRError, match="another library"):
        open_plain(tmp_path / "other", tmp_path / "second", **at)
    with pytest.raises(DSRError, match="embedder"):
        open_plain(fruit, tmp_path / "third", embeddings=WordEmbeddings(salt="x"), **at)
    with pytest.raises(DSRError, match="embedder"):
        worker(running.url, "mixed", WordEmbeddings(salt="x"))
    chroma.create_collection(chroma.open_url(running.url), "theirs").add(["a"], [[1.0]])
    with pytest.raises(DSRError, match="other data"):
        open_plain(fruit, server=running.url, collection="theirs")
    assert len(worker(running.url, "mixed").invoke("jam")) == 3


def test_a_server_that_hangs_or_stops_and_comes_back(running, fruit, open_plain, monkeypatch):
    open_plain(fruit, server=running.url, collection="outage")
    retriever = worker(running.url, "outage")
    running.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(DSRError, match=r"no answer in 0\.3"):
        patch.setattr(server, "TIMEOUT", 0.3)
        retriever.invoke("jam")
    running.stop()
    with pytest.raises(DSRError, match="Check that it is running"):
        retriever.invoke("jam")
    running.start()
    assert retriever.invoke("jam")[0].id == "plum"


def test_the_environment_does_not_send_a_local_index_to_a_server(
    running, fruit, open_plain, monkeypatch
):
    client = chroma.open_url(running.url)
    before = sizes(client)
    monkeypatch.setenv("CHROMA_API_IMPL", "chromadb.api.fastapi.FastAPI")
    monkeypatch.setenv("CHROMA_SERVER_HOST", "127.0.0.1")
    monkeypatch.setenv("CHROMA_SERVER_HTTP_PORT", str(running.port))
    assert open_plain(fruit).invoke("jam")[0].id == "plum"
    assert sizes(client) == before
    monkeypatch.setenv("CHROMA_SERVER_HOST", "localhost")
    open_plain(fruit, server=running.url + "/", collection="environment")
    assert sizes(client) == before | {"environment": 3}


def test_an_empty_collection_keeps_its_owners_metadata(running, fruit, open_plain):
    client = chroma.open_url(running.url)
    client.create_collection("reserved", metadata={"owner": "sales"}, embedding_function=None)
    with pytest.raises(DSRError, match="other data"):
        open_plain(fruit, server=running.url, collection="reserved")
    assert client.get_collection("reserved").metadata == {"owner": "sales"}


def test_more_text_than_one_request_may_hold(running, tmp_path, open_plain):
    for number in range(22):  # sent as JSON in JSON, they come to 44 MB
        write_skill(tmp_path / "large", f"s{number}", f"w{number}", '"' * 500_000)
    open_plain(tmp_path / "large", server=running.url, collection="large")
    assert chroma.open_url(running.url).get_collection("large").count() == 22


def test_a_name_that_chroma_refuses_stops_before_any_work(running, fruit, open_plain):
    embeddings = WordEmbeddings()
    with pytest.raises(DSRError, match=r"3-512 characters.*Check the collection's name"):
        open_plain(fruit, embeddings=embeddings, server=running.url, collection="my skills")
    assert embeddings.embedded == []
