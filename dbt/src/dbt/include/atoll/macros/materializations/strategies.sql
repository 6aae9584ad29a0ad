{# The strategies of classic incremental models. Each is one statement, and so one commit. #}

{% macro atoll__get_incremental_default_sql(args) %}
  {% do return(get_incremental_merge_sql(args)) %}
{% endmacro %}

{#
  The source's row is one struct, DBT_INTERNAL_SOURCE. So its columns are named as usual, while a bare name is the
  target's, and a key may be any expression.
#}
{% macro atoll__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none) -%}
  {%- if not unique_key -%}
    {%- do return(get_insert_into_sql(target, source, dest_columns)) -%}
  {%- endif -%}
  {%- set keys = adapter.key_expressions(unique_key) -%}
  {%- set names = dest_columns | map(attribute='quoted') | list -%}
  {%- set updated = atoll_updated_columns(dest_columns) -%}
merge into {{ target }} as DBT_INTERNAL_DEST
using (
  select struct(*) as DBT_INTERNAL_SOURCE{% for key in keys %}, {{ key }} as dbt_key_{{ loop.index }}{% endfor %}
  from {{ source }}
) as dbt_keyed
on {% for key in keys -%}
  {{ ' and ' if not loop.first }}{{ equals('(' ~ key ~ ')', 'dbt_key_' ~ loop.index) | trim }}
{%- endfor %}{{ atoll_and(incremental_predicates) }}
{% for name in updated -%}
  {{ 'when matched then update set' if loop.first else ',' }} {{ name }} = DBT_INTERNAL_SOURCE.{{ name }}
{%- endfor %}
when not matched then insert ({{ names | join(', ') }})
values (DBT_INTERNAL_SOURCE.{{ names | join(', DBT_INTERNAL_SOURCE.') }})
{%- endmacro %}

{% macro atoll_updated_columns(dest_columns) %}
  {% set only = adapter.configured_columns(config, 'merge_update_columns') %}
  {% set excluded = adapter.configured_columns(config, 'merge_exclude_columns') %}
  {% set known = dest_columns | map(attribute='name') | map('lower') | list %}
  {% for name in only + excluded if name | lower not in known %}
    {% set key = 'merge_update_columns' if name in only else 'merge_exclude_columns' %}
    {% do exceptions.raise_compiler_error('`' ~ key ~ '` names `' ~ name ~ '`, which is no column of the model.') %}
  {% endfor %}
  {% set quoted = [] %}
  {% for name in only %}
    {% do quoted.append(adapter.quote(name)) %}
  {% endfor %}
  {% do return(get_merge_update_columns(quoted, excluded, dest_columns)) %}
{% endmacro %}

{% macro atoll__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) -%}
  {%- if not unique_key -%}
    {%- do return(get_insert_into_sql(target, source, dest_columns)) -%}
  {%- endif -%}
  {%- set condition = atoll_is_among(adapter.key_expressions(unique_key), source, '=') -%}
  {{ atoll_replace_where(target, source, dest_columns, condition, incremental_predicates) }}
{%- endmacro %}

{# Replaces the partitions that the new rows fall in, or else the whole table. #}
{% macro atoll__get_insert_overwrite_merge_sql(target, source, dest_columns, predicates, include_sql_header) -%}
  {%- set keys = [] -%}
  {%- for name in adapter.configured_columns(config, 'partition_by')
      or adapter.configured_columns(config, 'liquid_clustered_by') -%}
    {%- set column = dest_columns | selectattr('name', 'equalto', name) | first -%}
    {%- do keys.append(dbt.cast(adapter.quote(name), column.data_type) | trim if column else adapter.quote(name)) -%}
  {%- endfor -%}
  {%- set condition = atoll_is_among(keys, source, '<=>') if keys else 'true' -%}
  {{ atoll_replace_where(target, source, dest_columns, condition, predicates) }}
{%- endmacro %}

{% macro atoll__get_incremental_microbatch_sql(args) -%}
  {%- set time, batch = config.get('event_time'), model.batch -%}
  {%- if not batch -%}
    {%- do exceptions.raise_compiler_error('This model is not being run in batches.') -%}
  {%- endif -%}
  {%- set condition -%}
    {{ time }} >= timestamp '{{ batch.event_time_start }}' and {{ time }} < timestamp '{{ batch.event_time_end }}'
  {%- endset -%}
  {{ atoll_replace_where(args.target_relation, args.temp_relation, args.dest_columns, condition, args.incremental_predicates) }}
{%- endmacro %}

{# Without predicates it appends, as on Databricks. #}
{% macro get_incremental_replace_where_sql(args) -%}
  {%- if not args.incremental_predicates -%}
    {%- do return(get_insert_into_sql(args.target_relation, args.temp_relation, args.dest_columns)) -%}
  {%- endif -%}
  {%- set strays -%}
    select count(*) from {{ args.temp_relation }} as DBT_INTERNAL_DEST
    where (true{{ atoll_and(args.incremental_predicates) }}) is not true
  {%- endset -%}
  {%- for count in run_query(strays).rows[0] if count -%}
    {%- do exceptions.raise_database_error(
      count ~ " of the model's rows do not meet its incremental_predicates, so a later run would not replace them. "
      ~ 'Nothing was changed. Filter the model by the same conditions.'
    ) -%}
  {%- endfor -%}
  {{ atoll_replace_where(args.target_relation, args.temp_relation, args.dest_columns, 'true', args.incremental_predicates) }}
{%- endmacro %}

{% macro atoll_replace_where(target, source, dest_columns, condition, predicates) -%}
  {%- set names = dest_columns | map(attribute='quoted') | join(', ') -%}
insert into {{ target }} as DBT_INTERNAL_DEST ({{ names }})
replace where {{ condition }}{{ atoll_and(predicates) }}
select {{ names }} from {{ source }}
{%- endmacro %}

{# Whether a row of the target has the keys of some row of the source. #}
{% macro atoll_is_among(keys, source, operator) -%}
exists (
  select 1
  from (select {% for key in keys %}{{ ', ' if not loop.first }}{{ key }} as dbt_key_{{ loop.index }}{% endfor %} from {{ source }})
  where {% for key in keys %}{{ ' and ' if not loop.first }}({{ key }}) {{ operator }} dbt_key_{{ loop.index }}{% endfor %}
)
{%- endmacro %}

{% macro atoll_and(predicates) -%}
  {%- for predicate in ([predicates] if predicates is string else predicates or []) %}
  and ({{ predicate }})
  {%- endfor -%}
{%- endmacro %}
