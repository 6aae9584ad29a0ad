{# dbt's cross-database macros, where its default is not Spark SQL. #}

{% macro atoll__current_timestamp() -%}
  current_timestamp()
{%- endmacro %}

{% macro atoll__snapshot_string_as_time(timestamp) -%}
  cast('{{ adapter.escaped(timestamp) }}' as timestamp)
{%- endmacro %}

{# dbt's own is a CASE where NULL is to equal NULL, and a join on that compares every row with every other. #}
{% macro atoll__equals(expr1, expr2) -%}
  ({{ expr1 }} {{ '<=>' if adapter.behavior.enable_truthy_nulls_equals_macro.no_warn else '=' }} {{ expr2 }})
{%- endmacro %}

{% macro atoll__type_float() -%}
  double
{%- endmacro %}

{# A backslash escapes too, so it is doubled. #}
{% macro atoll__escape_single_quotes(expression) -%}
  {{ adapter.escaped(expression) }}
{%- endmacro %}

{% macro atoll__safe_cast(field, type) -%}
  {#- A unit test's fixture can give an array, a map or a struct only as the text of an expression. -#}
  {%- if field is string and field.startswith("'") and modules.re.match('(?i)(array|map|struct)<', type) -%}
    {%- set field = modules.re.sub('\\\\([\\\\\'])', '\\1', field[1:-1]) -%}
  {%- endif -%}
  try_cast({{ field }} as {{ type }})
{%- endmacro %}

{% macro atoll__date(year, month, day) -%}
  date '{{ modules.datetime.date(year, month, day).isoformat() }}'
{%- endmacro %}

{% macro atoll__dateadd(datepart, interval, from_date_or_timestamp) -%}
  timestampadd({{ datepart | trim("'") }}, cast({{ interval }} as bigint), {{ from_date_or_timestamp }})
{%- endmacro %}

{# Counts the boundaries that are crossed, as dbt does everywhere. A week starts on Sunday. #}
{% macro atoll__datediff(first_date, second_date, datepart) -%}
  {%- set unit = datepart | trim("'") | lower -%}
  timestampdiff({{ unit }}
    {%- for time in [first_date, second_date] -%}
      , date_trunc('{{ unit }}', cast({{ time }} as timestamp){{ ' + interval 1 day' if unit == 'week' }})
    {%- endfor -%}
  )
{%- endmacro %}

{% macro atoll__listagg(measure, delimiter_text, order_by_clause, limit_num) -%}
  {%- set order = ' within group (' ~ order_by_clause ~ ')' if order_by_clause else '' -%}
  {%- if limit_num -%}
    array_join(slice(collect_list({{ measure }}){{ order }}, 1, {{ limit_num }}), {{ delimiter_text }})
  {%- else -%}
    listagg({{ measure }}, {{ delimiter_text }}){{ order }}
  {%- endif -%}
{%- endmacro %}

{% macro atoll__array_construct(inputs, data_type) -%}
  {%- if inputs -%}
    array({{ inputs | join(', ') }})
  {%- else -%}
    cast(array() as array<{{ data_type }}>)
  {%- endif -%}
{%- endmacro %}

{% macro atoll__array_concat(array_1, array_2) -%}
  concat({{ array_1 }}, {{ array_2 }})
{%- endmacro %}
