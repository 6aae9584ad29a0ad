{# Making, describing, altering and dropping relations. #}

{% macro atoll__create_table_as(temporary, relation, sql) -%}
  {%- if temporary -%}
    {%- do adapter.drop_on_release(relation) -%}
{{ config.get('sql_header') or '' }}
create or replace table {{ relation }} as
{{ sql }}
  {%- else -%}
    {{ atoll_create_as('or replace table', relation, sql) }}
  {%- endif -%}
{%- endmacro %}

{# A table or a materialized view, with the model's contract and storage. #}
{% macro atoll_create_as(what, relation, sql, more_clauses='') -%}
  {%- set contract = config.get('contract') -%}
  {%- set columns = '' -%}
  {%- if contract and contract.enforced -%}
    {%- do get_assert_columns_equivalent(sql) -%}
    {%- set columns, sql = get_table_columns_and_constraints(), get_select_subquery(sql) -%}
  {%- endif -%}
  {%- set clauses = [columns, adapter.storage_clauses(config, relation), more_clauses] | select -%}
{{ config.get('sql_header') or '' }}
create {{ what }} {{ relation }} {% for clause in clauses %}{{ clause }} {% endfor %}as
{{ sql }}
{%- endmacro %}

{% macro atoll__create_view_as(relation, sql) -%}
  {%- set contract = config.get('contract') -%}
  {%- if contract and contract.enforced -%}
    {%- do get_assert_columns_equivalent(sql) -%}
  {%- endif -%}
{{ config.get('sql_header') or '' }}
create or replace view {{ relation }} as
{{ sql }}
{%- endmacro %}

{% macro atoll__make_temp_relation(base_relation, suffix) %}
  {% do return(dbt.default__make_temp_relation(base_relation, suffix ~ '_' ~ adapter.unique_suffix())) %}
{% endmacro %}

{% macro atoll__rename_relation(from_relation, to_relation) -%}
  {% do run_query('alter table ' ~ from_relation.render() ~ ' rename to ' ~ to_relation.render()) %}
{%- endmacro %}

{% macro atoll__get_drop_sql(relation) -%}
  {{ 'drop streaming table if exists ' ~ relation.render() if relation.is_streaming_table else dbt.default__get_drop_sql(relation) }}
{%- endmacro %}

{% macro atoll__get_columns_in_relation(relation) -%}
  {% do return(adapter.get_columns_in_relation(relation)) %}
{%- endmacro %}

{% macro atoll__validate_sql(sql) -%}
  {% call statement('validate_sql') %}describe query {{ sql }}{% endcall %}
  {% do return(load_result('validate_sql')) %}
{%- endmacro %}

{# One commit, however many alterations there are. #}
{% macro atoll_alter(relation, alterations) %}
  {% if alterations %}
    {% do run_query('alter table ' ~ relation.render() ~ '\n' ~ alterations | join(',\n')) %}
  {% endif %}
{% endmacro %}

{% macro atoll__alter_column_type(relation, column_name, new_column_type) -%}
  {% do atoll_alter(relation, ['alter column ' ~ adapter.quote(column_name) ~ ' type ' ~ new_column_type]) %}
{%- endmacro %}

{# Not from dbt's own differences, to which a column whose letter case has changed is another column. #}
{% macro atoll__sync_column_schemas(on_schema_change, target_relation, changes) %}
  {% set alterations, unmatched, syncs = [], {}, on_schema_change == 'sync_all_columns' %}
  {% for column in changes.target_columns %}
    {% do unmatched.update({column.name | lower: column}) %}
  {% endfor %}
  {% for column in changes.source_columns %}
    {% set old = unmatched.pop(column.name | lower, none) %}
    {% if old is none %}
      {% do alterations.append('add column ' ~ column.quoted ~ ' ' ~ column.data_type) %}
    {% elif syncs and old.data_type != column.data_type %}
      {% do alterations.append('alter column ' ~ column.quoted ~ ' type ' ~ column.data_type) %}
    {% endif %}
  {% endfor %}
  {% for column in unmatched.values() if syncs %}
    {% do alterations.append('drop column ' ~ column.quoted) %}
  {% endfor %}
  {% do atoll_alter(target_relation, alterations) %}
{% endmacro %}

{% macro atoll__alter_relation_comment(relation, comment) -%}
  comment on table {{ relation }} is '{{ adapter.escaped(comment) }}'
{%- endmacro %}

{% macro atoll__alter_column_comment(relation, columns) -%}
  {%- for name, column in columns.items() %}
    {{ 'alter table ' ~ relation if loop.first else ',' }}
    alter column {{ adapter.quote(name) }} comment '{{ adapter.escaped(column.description) }}'
  {%- endfor %}
{%- endmacro %}

{# Who may read a table is up to its storage. The adapter has warned of the config. #}
{% macro atoll__apply_grants(relation, grant_config, should_revoke=true) %}
{% endmacro %}
