-- Four TPC-H queries, and four views of the kind that a warehouse is made of.

CREATE MATERIALIZED VIEW q1 AS
SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty, sum(l_extendedprice) AS sum_base_price,
       sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
       sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
       avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc,
       count(*) AS count_order
FROM lineitem
WHERE l_shipdate <= DATE '1998-09-02'
GROUP BY l_returnflag, l_linestatus;

CREATE MATERIALIZED VIEW q3 AS
SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
FROM customer, orders, lineitem
WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
  AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
GROUP BY l_orderkey, o_orderdate, o_shippriority
ORDER BY revenue DESC, o_orderdate
LIMIT 10;

CREATE MATERIALIZED VIEW q5 AS
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer, orders, lineitem, supplier, nation, region
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey AND c_nationkey = s_nationkey
  AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'ASIA'
  AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
GROUP BY n_name;

CREATE MATERIALIZED VIEW q4 AS
SELECT o_orderpriority, count(*) AS order_count
FROM orders
WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01'
  AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
GROUP BY o_orderpriority;

-- An aggregate of one table, with a small result.
CREATE MATERIALIZED VIEW daily_revenue AS
SELECT l_shipdate AS day, l_returnflag AS flag, count(*) AS lines, sum(l_extendedprice - l_extendedprice * l_discount) AS net
FROM lineitem
GROUP BY ALL;

-- An aggregate of an outer join, with a row for each order.
CREATE MATERIALIZED VIEW order_totals AS
SELECT o.o_orderkey AS order_id, o.o_custkey AS customer_id, sum(l.l_quantity) AS units, sum(l.l_extendedprice) AS gross
FROM orders o LEFT JOIN lineitem l ON l.l_orderkey = o.o_orderkey
GROUP BY ALL;

-- A join with no aggregate, and so a large result.
CREATE MATERIALIZED VIEW returned_items AS
SELECT l.l_orderkey AS order_id, l.l_partkey AS part_id, l.l_quantity AS units, o.o_orderdate AS ordered_on, c.c_name AS customer
FROM lineitem l JOIN orders o ON o.o_orderkey = l.l_orderkey JOIN customer c ON c.c_custkey = o.o_custkey
WHERE l.l_returnflag = 'R';

-- A window whose partitions have rows in every file.
CREATE MATERIALIZED VIEW largest_orders AS
SELECT o_custkey AS customer_id, o_orderkey AS order_id, o_totalprice AS price
FROM orders
QUALIFY rank() OVER (PARTITION BY o_custkey ORDER BY o_totalprice DESC) <= 2;
