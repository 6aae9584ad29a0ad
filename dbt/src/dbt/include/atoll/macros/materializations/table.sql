{# Replaced in place, so that it keeps its id and history, and only the rows that differ are written. #}
{% materialization table, adapter='atoll' %}
  {% set relation = this.incorporate(type='table') %}
  {% call atoll_materialize(relation) %}
    {% call statement('main') %}{{ get_create_table_as_sql(false, relation, sql) }}{% endcall %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmaterialization %}
