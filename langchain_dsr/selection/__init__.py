"""Choose a set of candidates: arrays in, indices out."""

from langchain_dsr.selection.kernels import cosine_similarity, residual_similarity
from langchain_dsr.selection.methods import METHODS, Method, Selector

__all__ = ["METHODS", "Method", "Selector", "cosine_similarity", "residual_similarity"]
