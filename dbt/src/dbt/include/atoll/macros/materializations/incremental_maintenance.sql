{% materialization incremental_maintenance, adapter='atoll' %}
  {% do return(atoll_maintain()) %}
{% endmaterialization %}

{% materialization materialized_view, adapter='atoll' %}
  {% do return(atoll_maintain()) %}
{% endmaterialization %}

{# One statement. Atoll finds what changed, chooses the strategy and commits. #}
{% macro atoll_maintain() %}
  {% set relation, existing = this.incorporate(type='materialized_view'), load_cached_relation(this) %}
  {% set replaces = should_full_refresh() or (existing is not none and not existing.is_materialized_view) %}
  {% set what = 'or ' ~ ('replace' if replaces else 'refresh') ~ ' materialized view' %}
  {% set policy = config.get('refresh_policy') %}
  {% set clause = 'refresh policy ' ~ policy | replace('_', ' ') if policy else '' %}
  {% call atoll_materialize(relation) %}
    {% call statement('main') %}{{ atoll_create_as(what, relation, sql, clause) }}{% endcall %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmacro %}
