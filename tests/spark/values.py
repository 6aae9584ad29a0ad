"""One form for the values that Spark, DuckDB and Atoll's JSON give, chosen by Spark's type."""

import base64
import math
import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from pyspark.sql import types


def canonical(value: Any, kind: types.DataType) -> Any:
    match kind:
        case _ if value is None:
            return None
        case types.ArrayType():
            return [canonical(item, kind.elementType) for item in value]
        case types.MapType():
            # Spark's client does not keep the order of entries.
            pairs = value.items() if isinstance(value, dict) else value
            return sorted(((canonical(k, kind.keyType), canonical(v, kind.valueType)) for k, v in pairs), key=repr)
        case types.StructType():
            parts = value.values() if isinstance(value, dict) else value
            return [canonical(part, field.dataType) for part, field in zip(parts, kind.fields, strict=True)]
        case types.ByteType() | types.ShortType() | types.IntegerType() | types.LongType() if isinstance(value, str):
            # JSON's keys are strings.
            return int(value)
        case types.DecimalType():
            return Decimal(value)
        case types.FloatType():
            return struct.unpack("f", struct.pack("f", float(value)))[0]
        case types.DoubleType():
            return float(value)
        case types.BinaryType():
            return base64.b64decode(value) if isinstance(value, str) else bytes(value)
        case types.DateType() if isinstance(value, str):
            return date.fromisoformat(value)
        case types.TimestampType() | types.TimestampNTZType() if isinstance(value, str | datetime):
            instant = datetime.fromisoformat(value.removesuffix(" UTC")) if isinstance(value, str) else value
            return instant.astimezone(UTC).replace(tzinfo=None) if instant.tzinfo else instant
    return value


def agree(left: Any, right: Any, tolerance: float = 0) -> bool:
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(agree(x, y, tolerance) for x, y in zip(left, right, strict=False))
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=tolerance) or (math.isnan(left) and math.isnan(right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)
