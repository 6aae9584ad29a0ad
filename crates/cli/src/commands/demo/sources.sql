CREATE TABLE customers AS
SELECT id AS customer_id, element_at(array('Brazil', 'India', 'Kenya', 'Norway'), CAST(id % 4 + 1 AS INT)) AS country
FROM range(1000);

CREATE TABLE products AS
SELECT id AS product_id, concat('Product ', id) AS name, CAST(id * 7919 % 9000 / 100 + 5 AS DECIMAL(6, 2)) AS price
FROM range(100);

CREATE TABLE orders TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS
SELECT id AS order_id, id * 7919 % 10007 % 1000 AS customer_id, id * 104729 % 10009 % 100 AS product_id,
       CAST(id * 31 % 997 % 5 + 1 AS INT) AS quantity, date_add(DATE '2025-01-01', CAST(id * 90 DIV ${orders} AS INT)) AS ordered_on
FROM range(${orders})
