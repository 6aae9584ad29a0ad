-- An order counts for the city that its customer lived in at the time.
CREATE OR REFRESH MATERIALIZED VIEW revenue_by_city AS
SELECT c.city, count(*) AS orders, sum(o.amount) AS revenue
FROM orders o
JOIN customer_history c
  ON c.customer_id = o.customer_id AND o.ordered_at >= c.__START_AT AND (c.__END_AT IS NULL OR o.ordered_at < c.__END_AT)
GROUP BY c.city;

CREATE OR REFRESH MATERIALIZED VIEW customers_by_city AS
SELECT city, count(*) AS customers FROM customer_history WHERE __END_AT IS NULL GROUP BY city;
