{% materialization incremental, adapter='atoll' %}
  {% set relation, existing = this.incorporate(type='table'), load_cached_relation(this) %}
  {% set strategy = config.get('incremental_strategy') or 'merge' %}
  {% set strategy_sql = adapter.get_incremental_strategy_macro(context, strategy) %}
  {% call atoll_materialize(relation) %}
    {% if existing is none or not existing.is_table or should_full_refresh() %}
      {% call statement('main') %}{{ get_create_table_as_sql(false, relation, sql) }}{% endcall %}
    {% else %}
      {% set staged, key = make_temp_relation(relation), config.get('unique_key') %}
      {% if config.get('contract').enforced %}
        {% do get_assert_columns_equivalent(sql) %}
      {% endif %}
      {# Written first, so that a mistake's line is the one in target/run. #}
      {% set stage = get_create_table_as_sql(true, staged, sql) %}
      {% do write(stage) %}
      {% do run_query(stage) %}
      {% if strategy == 'merge' and key %}
        {% do atoll_require_unique(staged, key) %}
      {% endif %}
      {% set columns = process_schema_changes((config.get('on_schema_change') or 'ignore') | lower, staged, relation) %}
      {% do atoll_alter(relation, adapter.storage_alterations(config, relation)) %}
      {% set change = strategy_sql({
        'target_relation': relation,
        'temp_relation': staged,
        'unique_key': key,
        'dest_columns': columns or adapter.get_columns_in_relation(relation),
        'incremental_predicates': config.get('predicates') or config.get('incremental_predicates'),
      }) %}
      {% call statement('main') %}{{ change }}{% endcall %}
    {% endif %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmaterialization %}

{# MERGE itself refuses two rows for a key that the table has, but would insert both for one that it has not. #}
{% macro atoll_require_unique(staged, unique_key) %}
  {% set keys = adapter.key_expressions(unique_key) %}
  {% set twice %}
    select concat_ws(', '{% for key in keys %}, coalesce(cast({{ key }} as string), 'NULL'){% endfor %}), count(*)
    from {{ staged }}
    {#- A key that does not equal itself, for a NULL in it, matches no row. #}
    where {% for key in keys %}{{ equals('(' ~ key ~ ')', '(' ~ key ~ ')') }}{{ ' and ' if not loop.last }}{% endfor %}
    group by {{ keys | join(', ') }}
    having count(*) > 1
    limit 1
  {% endset %}
  {% for value, rows in run_query(twice).rows %}
    {% do exceptions.raise_database_error(
      'Duplicate keys in the source of the merge: ' ~ rows ~ ' rows have (' ~ keys | join(', ') ~ ') = (' ~ value ~ '). '
      ~ 'Nothing was changed. Keep one row for each unique_key in the model.'
    ) %}
  {% endfor %}
{% endmacro %}
