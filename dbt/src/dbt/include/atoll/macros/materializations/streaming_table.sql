{# Each run appends what its streams have gained. `--full-refresh` reads them from the start. #}
{% materialization streaming_table, adapter='atoll' %}
  {% set relation = this.incorporate(type='streaming_table') %}
  {% set what = 'or ' ~ ('replace' if should_full_refresh() else 'refresh') ~ ' streaming table' %}
  {% call atoll_materialize(relation) %}
    {% call statement('main') %}{{ atoll_create_as(what, relation, sql) }}{% endcall %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmaterialization %}
