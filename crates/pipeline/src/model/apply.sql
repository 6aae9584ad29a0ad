-- A table as its change events leave it. It reads them as a set, so their order of arrival cannot matter.
WITH events AS (SELECT * FROM change_events AS s(seq, op, {{ data | join(", ") }})),
live AS (
  SELECT * FROM events
  WHERE op <> 'truncate'
  {% if not history %}AND coalesce(seq > (SELECT max(seq) FROM events WHERE op = 'truncate'), true){% endif %}
),
{% set key = keys | join(", ") %}
{#- An identity is the number of the first event to arrive for the key, or for the version. #}
{% macro columns(rows) %}
  {%- for c in data %}{{ ", " if not loop.first }}{% if c in numbers %}min({{ c }}) OVER (PARTITION BY {{ rows }}) AS {% endif %}{{ c }}{% endfor %}
{%- endmacro %}
{% set so_far = "ORDER BY seq ROWS UNBOUNDED PRECEDING" %}
whole AS (
{% if ignore_nulls %}
  -- A NULL takes the last value since the key was last deleted.
  SELECT seq, op {%- for c in data %},
    {% if c in keys %}{{ c }}{% else %}last_value({{ c }}) IGNORE NULLS OVER (PARTITION BY {{ key }}, life {{ so_far }}){% endif %} AS {{ c }}
  {%- endfor %}
  FROM (SELECT *, count_if(op = 'delete') OVER (PARTITION BY {{ key }} {{ so_far }}) AS life FROM live)
{% else %}
  SELECT * FROM live
{% endif %}
)
{% if history %},
-- A version is a run of events that agree in the tracked columns. It has the values of the last of them.
marked AS (
  SELECT *, NOT lag(state) OVER (PARTITION BY {{ key }} ORDER BY seq) <=> state AS starts
  FROM (
    SELECT *, struct(op {%- for c in tracked %}, {{ compared.whole[c] }}{% endfor %}) AS state FROM whole
  )
),
runs AS (
  SELECT *, max(if(starts, seq, NULL)) OVER (PARTITION BY {{ key }} {{ so_far }}) AS start_at,
         lead(seq) OVER (PARTITION BY {{ key }} ORDER BY seq) AS end_at,
         lead(starts) OVER (PARTITION BY {{ key }} ORDER BY seq) AS next_starts
  FROM marked
)
SELECT {{ data | join(", ") }}, start_at, end_at
FROM {% if numbers %}(SELECT op, start_at, end_at, next_starts, {{ columns(key ~ ", start_at") }} FROM runs){% else %}runs{% endif %}
WHERE op <> 'delete' AND coalesce(next_starts, true)
{% else %}
SELECT {{ data | join(", ") }}
FROM (
  SELECT * FROM {% if numbers %}(SELECT seq, op, {{ columns(key) }} FROM whole){% else %}whole{% endif %}
  QUALIFY row_number() OVER (PARTITION BY {{ key }} ORDER BY seq DESC) = 1
)
WHERE op <> 'delete'
{% endif %}
