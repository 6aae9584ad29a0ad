CREATE MATERIALIZED VIEW spending
TBLPROPERTIES ('delta.deletedFileRetentionDuration' = '${history}', 'delta.logRetentionDuration' = '${history}')
TRIGGER ON UPDATE AS
SELECT customer_id, count(*) AS orders, sum(cents) AS cents FROM orders GROUP BY customer_id;
