select order_id, product_id, quantity, ordered_at
from {{ source('raw', 'orders') }}
where quantity > 0
