"""`python -m langchain_dsr` is the `dsr` command."""

from langchain_dsr.cli import main

main()
