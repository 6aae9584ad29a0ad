{% materialization view, adapter='atoll' %}
  {% set relation, existing = this.incorporate(type='view'), load_cached_relation(this) %}
  {% call atoll_materialize(relation) %}
    {% if existing is none or existing.is_view or existing.is_streaming_table %}
      {% call statement('main') %}{{ get_create_view_as_sql(relation, sql) }}{% endcall %}
    {% else %}
      {# The table goes only once the view is known to be sound. #}
      {% set intermediate = make_intermediate_relation(relation) %}
      {% call statement('main') %}{{ get_create_view_as_sql(intermediate, sql) }}{% endcall %}
      {% do run_query(get_drop_sql(existing) ~ '; alter view ' ~ intermediate ~ ' rename to ' ~ relation) %}
    {% endif %}
  {% endcall %}
  {% do return({'relations': [relation]}) %}
{% endmaterialization %}
