{{ config(materialized='incremental', incremental_strategy='merge', unique_key='order_id') }}

select o.order_id, o.ordered_at, p.name as product, o.quantity * p.price as revenue
from {{ ref('stg_orders') }} o
join {{ source('raw', 'products') }} p on p.product_id = o.product_id

{% if is_incremental() %}
where o.ordered_at > (select max(ordered_at) from {{ this }})
{% endif %}
