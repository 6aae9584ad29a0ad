{# What every materialization does around the building of its relation, which is the caller's part. #}
{% macro atoll_materialize(relation) %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% do run_hooks(pre_hooks, inside_transaction=true) %}
  {% do caller() %}
  {% do persist_docs(relation, model) %}
  {% do run_hooks(post_hooks, inside_transaction=true) %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
  {# dbt adds the relation to its cache, but would not replace one of another type. #}
  {% do adapter.cache_dropped(relation) %}
  {% do adapter.cache_added(relation) %}
{% endmacro %}

{# In place of dbt's own, which sends a COMMIT. #}
{% macro run_hooks(hooks, inside_transaction=true) %}
  {% for hook in hooks if hook.transaction == inside_transaction %}
    {% set rendered = render(hook.get('sql')) | trim %}
    {% if rendered %}
      {% call statement() %}{{ rendered }}{% endcall %}
    {% endif %}
  {% endfor %}
{% endmacro %}
