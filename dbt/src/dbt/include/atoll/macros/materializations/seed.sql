{# One statement, so a seed is never seen half loaded, and only the rows that differ are written. #}
{% materialization seed, adapter='atoll' %}
  {% set relation = this.incorporate(type='table') %}
  {% set seed = adapter.read_seed(model) %}
  {% do store_result('agate_table', response='OK', agate_table=seed.sample) %}
  {% set columns = [] %}
  {% for column in seed.columns %}
    {% do columns.append(adapter.quote_seed_column(column.name, config.get('quote_columns')) ~ ' ' ~ column.sql_type) %}
  {% endfor %}
  {% set create -%}
    create or replace table {{ relation }} ({{ columns | join(', ') }}) {{ adapter.storage_clauses(config, relation) }}
  {%- endset %}
  {% set code = 'CREATE' if should_full_refresh() else 'INSERT' %}
  {% call atoll_materialize(relation) %}
    {% do write(create) %}
    {% do adapter.load_seed(create, seed) %}
    {% do store_raw_result('main', message=code ~ ' ' ~ seed.row_count, code=code, rows_affected=seed.row_count) %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmaterialization %}
