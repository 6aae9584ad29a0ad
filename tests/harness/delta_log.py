"""Delta tables with types that delta-rs cannot write. Their logs are written by hand."""

import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


def write_table(
    folder: Path,
    fields: Sequence[tuple[str, Any, dict[str, Any]]],
    rows: pa.Table | None = None,
    reader_features: Sequence[str] = (),
    writer_features: Sequence[str] = (),
) -> None:
    """Commits the Parquet files that lie in the folder, and one of `rows`. A field has a name, a type and metadata."""
    (folder / "_delta_log").mkdir(parents=True)
    if rows:
        pq.write_table(rows, folder / "rows.parquet")
    columns = [{"name": name, "type": kind, "nullable": True, "metadata": notes} for name, kind, notes in fields]
    protocol = {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": list(reader_features),
        "writerFeatures": [*reader_features, *writer_features],
    }
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": columns}),
        "partitionColumns": [],
        "configuration": {},
    }
    files = [
        {
            "path": file.name,
            "size": file.stat().st_size,
            "partitionValues": {},
            "modificationTime": 0,
            "dataChange": True,
        }
        for file in folder.glob("*.parquet")
    ]
    actions = [{"protocol": protocol}, {"metaData": metadata}, *({"add": file} for file in files)]
    (folder / f"_delta_log/{0:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))
