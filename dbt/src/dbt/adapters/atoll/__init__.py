"""The dbt adapter for Atoll. It only speaks SQL: planning, state and commits are Atoll's.

credentials.py   the profile
client.py        runs SQL, by the binary or by the service
cursor.py        its answers as Python values, and Python values as SQL
connections.py   dbt's connection to a client, its errors and its log line
relation.py      names and column types
configs.py       a model's configs: those that shape its table, and those that are not honoured
seeds.py         a seed's file, typed as dbt types it
inheritance.py   has packages take Atoll for Databricks
impl.py          the adapter, whose macros are in dbt/include/atoll
"""

from dbt.adapters.base import AdapterPlugin
from dbt.include.atoll import PACKAGE_PATH

from . import inheritance
from .credentials import AtollCredentials
from .impl import AtollAdapter

inheritance.install()

Plugin = AdapterPlugin(adapter=AtollAdapter, credentials=AtollCredentials, include_path=PACKAGE_PATH)  # type: ignore[arg-type]
