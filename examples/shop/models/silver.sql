CREATE OR REFRESH STREAMING TABLE orders (
  CONSTRAINT has_customer EXPECT (customer_id IS NOT NULL) ON VIOLATION FAIL UPDATE,
  CONSTRAINT is_paid_for EXPECT (amount > 0) ON VIOLATION DROP ROW,
  CONSTRAINT is_plausible EXPECT (amount < 1000)
);

APPLY CHANGES INTO orders FROM STREAM(raw_orders)
KEYS (order_id)
APPLY AS DELETE WHEN status = 'cancelled'
SEQUENCE BY revision
COLUMNS order_id, customer_id, ordered_at, amount;

CREATE OR REFRESH STREAMING TABLE customer_history;

CREATE FLOW customer_changes AS AUTO CDC INTO customer_history FROM STREAM(raw_customers)
KEYS (customer_id)
APPLY AS DELETE WHEN operation = 'delete'
SEQUENCE BY changed_at
COLUMNS customer_id, name, city
STORED AS SCD TYPE 2;
