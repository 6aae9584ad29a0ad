SELECT p.name, sum(o.quantity) AS sold, sum(o.quantity * p.price) AS revenue
FROM orders o
JOIN products p ON p.product_id = o.product_id
GROUP BY p.name
ORDER BY revenue DESC
LIMIT 5
