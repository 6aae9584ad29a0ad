{% macro open_shop() %}
  create table if not exists raw.products (product_id int, name string, price decimal(8, 2)) as
  values (1, 'kettle', 30.00), (2, 'teapot', 18.50), (3, 'mug', 6.00);

  create table if not exists raw.orders (order_id int, product_id int, quantity int, ordered_at timestamp) as
  values (1, 1, 1, '2024-03-01 09:00'), (2, 3, 4, '2024-03-01 15:30'), (3, 2, 1, '2024-03-02 11:15'),
         (4, 3, 2, '2024-03-03 10:00'), (5, 1, 2, '2024-03-03 17:45')
{% endmacro %}

{# Each of these is one change to the sources: dbt run-operation late_order #}

{% macro late_order() %}
  {% do run_query("insert into raw.orders values (6, 2, 3, '2024-03-02 08:00')") %}
{% endmacro %}

{% macro price_change() %}
  {% do run_query("update raw.products set price = 7.50 where name = 'mug'") %}
{% endmacro %}

{% macro cancelled_order() %}
  {% do run_query("delete from raw.orders where order_id = 1") %}
{% endmacro %}
