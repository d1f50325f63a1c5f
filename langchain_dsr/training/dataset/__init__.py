"""Recorded runs as training data. Nothing here needs the `train` extra."""

from langchain_dsr.training.dataset.files import export_traces, load_dataset
from langchain_dsr.training.dataset.records import Dataset, Decision

__all__ = ["Dataset", "Decision", "export_traces", "load_dataset"]
