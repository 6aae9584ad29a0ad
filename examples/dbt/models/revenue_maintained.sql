{{ config(materialized='incremental_maintenance') }}

select o.order_id, o.ordered_at, p.name as product, o.quantity * p.price as revenue
from {{ ref('stg_orders') }} o
join {{ source('raw', 'products') }} p on p.product_id = o.product_id
