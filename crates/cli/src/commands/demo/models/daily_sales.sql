-- A plain SELECT: no watermark and no unique key. Late, corrected and deleted orders all find their way here.
SELECT o.ordered_on AS day, c.country, count(*) AS orders, sum(o.quantity * p.price) AS revenue
FROM orders o
JOIN customers c ON c.customer_id = o.customer_id
JOIN products p ON p.product_id = o.product_id
GROUP BY o.ordered_on, c.country
