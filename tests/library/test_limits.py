"""Input past the limits is refused by a process that has too little memory to hold it."""

import gzip
import subprocess
import sys

import pytest

CAPPED = """
import resource, sys
from langchain_dsr import load_library

resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000))
skills, notices = load_library(sys.argv[1])
print(len(skills), *(notice.cause for notice in notices), sep="\\n")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_huge_input_is_refused_under_a_memory_cap(fruit):
    with (fruit / "a.md").open("wb") as file:
        file.truncate(1_000_000_000)  # sparse
    (fruit / "b.jsonl.gz").write_bytes(gzip.compress(b"x" * 10_000_000) * 100)
    levels = [f"k{n}: &k{n} [{f'*k{n - 1},' * 10}]" for n in range(1, 12)]
    (fruit / "c.md").write_text("\n".join(["---", "k0: &k0 x", *levels, "---", "Body"]))
    done = subprocess.run([sys.executable, "-c", CAPPED, fruit], capture_output=True, check=True)
    assert [line.partition(";")[0] for line in done.stdout.decode().splitlines()] == [
        "3",
        "the file is over 2,000,000 bytes",
        "line 1 is over 8,000,000 characters",
        "the front matter has over 12 aliases",
    ]
