-- A model may read other models.
SELECT country, day, revenue
FROM daily_sales
QUALIFY row_number() OVER (PARTITION BY country ORDER BY revenue DESC) = 1
