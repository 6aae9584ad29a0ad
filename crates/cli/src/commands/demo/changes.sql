INSERT INTO orders
SELECT ${orders} + id, id * 13 % 1000, id * 7 % 100, 2, DATE '2025-04-01' FROM range(100)
UNION ALL
SELECT ${orders} + 100, 17, 42, 1, DATE '2025-01-05';

UPDATE orders SET quantity = quantity + 1 WHERE order_id >= ${orders} - 5 AND order_id < ${orders};

DELETE FROM orders WHERE order_id >= ${orders} - 8 AND order_id < ${orders} - 5
