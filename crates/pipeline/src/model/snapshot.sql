-- The events that turn the table as it stands into a snapshot: one for each key that is new, differs, or is gone.
{% macro body(table) %}struct(0 {%- for c in content %}, {{ compared[table][c] }}{% endfor %}){% endmacro %}
{% set key = keys | join(", ") %}
WITH snapshot AS (
  SELECT *, count(*) OVER (PARTITION BY {{ key }}) AS copies FROM incoming AS i(seq, op, {{ data | join(", ") }})
),
latest AS (
  SELECT * FROM change_events AS s(seq, op, {{ data | join(", ") }})
  QUALIFY row_number() OVER (PARTITION BY {{ key }} ORDER BY seq DESC) = 1
)
SELECT v.seq, if(i.op IS NULL, 'delete', 'upsert')
  {%- for c in data %}, {% if c in keys %}if(i.op IS NULL, s.{{ c }}, i.{{ c }}){% else %}i.{{ c }}{% endif %}{% endfor %}
FROM snapshot AS i
FULL JOIN (SELECT * FROM latest WHERE op <> 'delete') AS s
  ON {% for k in keys %}{{ " AND " if not loop.first }}s.{{ k }} <=> i.{{ k }}{% endfor %}
CROSS JOIN snapshot_version AS v(seq)
WHERE CASE
  WHEN i.copies > 1
  THEN raise_error(concat('a snapshot has two rows with the key ', CAST(struct(i.{{ keys | join(", i.") }}) AS STRING)))
  ELSE i.op IS NULL OR s.op IS NULL OR NOT {{ body("i") }} <=> {{ body("s") }}
END
