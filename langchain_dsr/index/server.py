"""A collection on a Chroma server, behind time-outs and clear errors."""

import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_dsr.errors import DSRError, first_line
from langchain_dsr.index import chroma

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

T = TypeVar("T")

TIMEOUT = 10.0
BULK_TIMEOUT = 120.0


class Server:
    """Where a library is shared.

    Args:
        address: A URL such as `http://127.0.0.1:8000`, or a Chroma client.
        collection: The collection's name. Each library needs its own.
    """

    def __init__(self, address: "str | ClientAPI", collection: str = chroma.COLLECTION) -> None:
        if isinstance(address, str) and not re.fullmatch(r"https?://[^/@?#\s]+/?", address):
            raise DSRError(
                "Write the server's address as http://HOST:PORT. "
                "For a path or credentials, pass a chromadb.HttpClient instead."
            )
        self.collection = collection
        self._address = address
        self._clients: dict[int, Any] = {}

    def __str__(self) -> str:
        host = self._address if isinstance(self._address, str) else "the given client"
        return f"{host} (collection {self.collection!r})"

    def call(self, work: Callable[..., T], *args: Any, bulk: bool = False, **kwargs: Any) -> T:
        """Make a call to Chroma. Its client would wait for ever, so the call runs on a thread."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work(*args, **kwargs))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        timeout = BULK_TIMEOUT if bulk else TIMEOUT
        try:
            return future.result(timeout)
        except Exception as error:  # Chroma raises its own, httpx's, ValueError and Exception
            cause = first_line(error) or f"no answer in {timeout:g} seconds"
            fix = (
                "Check the collection's name, and that `dsr index --server` has filled it"
                if isinstance(error, chroma.own_error())
                else "Check that it is running; the next call tries again"
            )
            raise DSRError(f"The Chroma server at {self} failed: {cause}. {fix}.") from error

    def open(self) -> Any:
        """The collection, with its metadata as it is now."""
        return self.call(
            lambda: self._client().get_collection(self.collection, embedding_function=None)
        )

    def create(self) -> Any:
        """The collection, which is made if it is not there."""
        return self.call(lambda: chroma.create_collection(self._client(), self.collection))

    def ids(self, collection: Any) -> list[str]:
        """The id of every record."""
        return self.call(collection.get, include=[], bulk=True)["ids"]

    def _client(self) -> Any:
        if not isinstance(self._address, str):
            return self._address
        if os.getpid() not in self._clients:  # forked workers must not share sockets
            self._clients[os.getpid()] = chroma.open_url(self._address)
        return self._clients[os.getpid()]
