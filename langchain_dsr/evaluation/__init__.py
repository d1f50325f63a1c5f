"""Measure routing on labelled queries."""

from langchain_dsr.evaluation.queries import Query, load_queries
from langchain_dsr.evaluation.report import Method, Row, Run, run_methods, summarize

__all__ = ["Method", "Query", "Row", "Run", "load_queries", "run_methods", "summarize"]
