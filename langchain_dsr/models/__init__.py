"""Embedders and rerankers, one back end a file. Nothing is imported here, so that each back end
loads only what it needs."""
