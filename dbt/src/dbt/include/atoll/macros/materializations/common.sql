{# What every materialization does around the building of its relation, which is the caller's part.
   A caller that may make another type of relation says which in `built.relation`. #}
{% macro atoll_materialize(relation, built=none) %}
  {% set existing = load_cached_relation(relation) %}
  {% if existing and existing.is_streaming_table and not relation.is_streaming_table and not should_full_refresh() %}
    {% do exceptions.raise_compiler_error(
      relation ~ ' is a streaming table, which may hold rows that its input has lost. --full-refresh drops it.'
    ) %}
  {% endif %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% do run_hooks(pre_hooks, inside_transaction=true) %}
  {# The other kinds replace each other in place. #}
  {% if existing and existing.is_streaming_table != relation.is_streaming_table %}
    {% do adapter.drop_relation(existing) %}
  {% endif %}
  {% do caller() %}
  {% do persist_docs(relation, model) %}
  {% do run_hooks(post_hooks, inside_transaction=true) %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
  {# dbt adds the relation to its cache, but would not replace one of another type. #}
  {% do adapter.cache_dropped(relation) %}
  {% do adapter.cache_added(built.relation if built else relation) %}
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
