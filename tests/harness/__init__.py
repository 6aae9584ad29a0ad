"""Drives the `atoll` binary from outside. delta-rs writes the sources and reads the results; DuckDB says what is right.

cases.py      the text format of the files under fixtures/
project.py    a project folder and the binary
warehouse.py  source tables, kept alike in Delta and in DuckDB
rows.py       comparing results
script.py     the steps of fixtures/scripts
service.py    the HTTP service
callers.py    the engines that run its SQL
dialects.py   the queries of fixtures/dialects, and their recorded answers
churn.py      many queries under random changes, refreshed or rewritten
extremes.py   tables of tiny pages, nested types and extreme values for them
generate.py   random queries, with the scalars of expressions.py
"""

import os

# Every `atoll` that a test starts inherits this, and checks each plan after each pass.
os.environ["ATOLL_VALIDATE_PLANS"] = "1"
