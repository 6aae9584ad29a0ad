{% materialization incremental_maintenance, adapter='atoll' %}
  {% do return(atoll_maintain()) %}
{% endmaterialization %}

{% materialization materialized_view, adapter='atoll' %}
  {% do return(atoll_maintain()) %}
{% endmaterialization %}

{% macro atoll_maintain() %}
  {% set relation = this.incorporate(type='materialized_view') %}
  {% call atoll_materialize(relation) %}
    {% call statement('main') %}{{ atoll_maintained_sql() }}{% endcall %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmacro %}

{# One statement. Atoll finds what changed, chooses the strategy and commits. #}
{% macro atoll_maintained_sql() %}
  {% set existing, policy = load_cached_relation(this), config.get('refresh_policy') %}
  {% set replaces = should_full_refresh() or (existing is not none and not existing.is_materialized_view) %}
  {% set what = 'or ' ~ ('replace' if replaces else 'refresh') ~ ' materialized view' %}
  {% do return(atoll_create_as(what, this, sql, 'refresh policy ' ~ policy | replace('_', ' ') if policy else '')) %}
{% endmacro %}
