-- With its converter's `schemas.enable`, Debezium wraps each event in `payload`.
-- A delete is followed by a record without a value, which is only for Kafka's compaction.
CREATE TEMPORARY VIEW order_events AS
SELECT offset, event.op, coalesce(event.after, event.before) AS fields
FROM (
  SELECT offset, from_json(
    coalesce(value::string:payload, value::string),
    'op STRING, before STRUCT<id: BIGINT, customer_id: BIGINT, cents: BIGINT>,
                after STRUCT<id: BIGINT, customer_id: BIGINT, cents: BIGINT>'
  ) AS event
  FROM STREAM read_kafka(
    bootstrapServers => '${brokers}', subscribe => 'shop.public.orders', startingOffsets => 'earliest'
  )
  WHERE value IS NOT NULL
);

CREATE TEMPORARY VIEW order_changes AS SELECT offset, op, fields.* FROM STREAM order_events;

CREATE STREAMING TABLE orders (
  CONSTRAINT is_an_event EXPECT (id IS NOT NULL) ON VIOLATION FAIL UPDATE
)
TBLPROPERTIES ('delta.deletedFileRetentionDuration' = '${history}', 'delta.logRetentionDuration' = '${history}')
TRIGGER ON UPDATE;

-- All changes to one order are in one partition, so their offsets put them in order.
APPLY CHANGES INTO orders FROM STREAM order_changes
KEYS (id)
APPLY AS DELETE WHEN op = 'd'
SEQUENCE BY offset
COLUMNS * EXCEPT (offset, op);
