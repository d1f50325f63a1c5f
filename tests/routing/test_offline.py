import subprocess
import sys

# The hook stops each attempt before it leaves the process.
WATCHED = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event)
        raise OSError

sys.addaudithook(refuse)
from langchain_dsr import DSRRetriever, bundled_skills

print(DSRRetriever.from_directory(bundled_skills(), sys.argv[1]).invoke("write a regex")[0].id)
"""


def test_cached_models_need_no_network(bundled, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, tmp_path], capture_output=True, check=True
    )
    assert done.stdout.decode().split() == ["regex"]
