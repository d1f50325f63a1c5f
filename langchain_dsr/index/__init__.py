"""The index: a SQLite catalog as the truth, with Chroma and BM25 derived from it."""
