{# One statement, so a seed is never seen half loaded, and only the rows that differ are written. #}
{% materialization seed, adapter='atoll' %}
  {% set relation, rows = this.incorporate(type='table'), load_agate_table() %}
  {% do store_result('agate_table', response='OK', agate_table=rows) %}
  {% set columns = [] %}
  {% for name in rows.column_names %}
    {% set type = config.get('column_types', {}).get(name) or adapter.convert_type(rows, loop.index0) %}
    {% do columns.append(adapter.quote_seed_column(name | string, config.get('quote_columns')) ~ ' ' ~ type) %}
  {% endfor %}
  {% set create -%}
    create or replace table {{ relation }} ({{ columns | join(', ') }}) {{ adapter.storage_clauses(config, relation) }}
    {{- '\nas values\n' ~ adapter.seed_values(rows) if rows.rows }}
  {%- endset %}
  {% set code, count = 'CREATE' if should_full_refresh() else 'INSERT', rows.rows | length %}
  {% call atoll_materialize(relation) %}
    {% do write(create) %}
    {% do adapter.add_query(create, abridge_sql_log=true) %}
    {% do store_raw_result('main', message=code ~ ' ' ~ count, code=code, rows_affected=count) %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmaterialization %}
