{# Replaced in place, so that it keeps its id and history, and only the rows that differ are written. #}
{% materialization table, adapter='atoll' %}
  {% set relation = this.incorporate(type='table') %}
  {% set built = namespace(relation=relation) %}
  {% call atoll_materialize(relation, built) %}
    {% set maintains = config.get('maintain', target.maintain_tables) %}
    {% set obstacle = atoll_try_to_maintain() if maintains else none %}
    {% if maintains and not obstacle %}
      {% set built.relation = this.incorporate(type='materialized_view') %}
    {% else %}
      {% call statement('main') %}{{ get_create_table_as_sql(false, relation, sql) }}{% endcall %}
      {% if obstacle %}
        {% do log(relation.identifier ~ ' is rebuilt, not maintained: ' ~ obstacle, info=true) %}
      {% endif %}
    {% endif %}
  {% endcall %}
  {% do return({'relations': [built.relation]}) %}
{% endmaterialization %}

{# Returns why the model cannot be maintained, or else none once it is. Atoll is the judge of its query. #}
{% macro atoll_try_to_maintain() %}
  {% if adapter.hooks_write(pre_hooks + post_hooks, this) %}
    {% do return('a hook changes it') %}
  {% endif %}
  {% set create = atoll_maintained_sql() %}
  {% do write(create) %}
  {% set response, refusal = adapter.attempt(create) %}
  {% if response %}
    {% do store_result('main', response=response) %}
  {% endif %}
  {% do return(refusal) %}
{% endmacro %}
