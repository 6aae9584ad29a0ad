-- Each order's revenue as it is now, beside what the two models hold.
with recomputed as (
  select o.order_id, o.quantity * p.price as revenue
  from {{ ref('stg_orders') }} o
  join {{ source('raw', 'products') }} p on p.product_id = o.product_id
)

select order_id, r.revenue as recomputed, w.revenue as watermark, m.revenue as maintained
from recomputed r
full join {{ ref('revenue_watermark') }} w using (order_id)
full join {{ ref('revenue_maintained') }} m using (order_id)
order by order_id
