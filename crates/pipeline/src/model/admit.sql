-- The incoming events that are not stored yet. An exact repeat is dropped, and any other event with the same key and
-- sequence value is an error, so the stored events are a set in which those two identify each.
{% macro body(table) %}struct({{ table }}.op {%- for c in content %}, {{ compared[table][c] }}{% endfor %}){% endmacro %}
WITH numbered AS (
  SELECT *, {{ body("i") }} AS body, row_number() OVER twins AS n, first_value({{ body("i") }}) OVER twins AS first_body
  FROM incoming AS i(seq, op, {{ data | join(", ") }})
  WINDOW twins AS (PARTITION BY {{ keys | join(", ") }}, seq, op = 'truncate' ORDER BY op)
)
SELECT i.seq, i.op {%- for c in data %}, i.{{ c }}{% endfor %}
FROM numbered AS i
LEFT JOIN change_events AS s(seq, op, {{ data | join(", ") }})
  ON s.seq = i.seq AND (s.op = 'truncate') = (i.op = 'truncate')
  {%- for k in keys %} AND s.{{ k }} <=> i.{{ k }}{% endfor %}
WHERE CASE
  WHEN NOT i.body <=> i.first_body OR (s.op IS NOT NULL AND NOT i.body <=> {{ body("s") }})
  THEN raise_error(concat(
    'two different events have the key ', CAST(struct(i.{{ keys | join(", i.") }}) AS STRING),
    ' and the sequence value ', CAST(i.seq AS STRING), '; add a column to SEQUENCE BY that tells them apart'))
  ELSE i.n = 1 AND s.op IS NULL
END
