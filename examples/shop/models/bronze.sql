CREATE OR REFRESH STREAMING TABLE raw_orders
AS SELECT *, _metadata.file_name AS source_file
FROM STREAM read_files('landing/orders', format => 'csv', schemaHints => 'amount DECIMAL(10, 2)');

CREATE OR REFRESH STREAMING TABLE raw_customers
AS SELECT * FROM STREAM read_files('landing/customers', format => 'json', schemaHints => 'changed_at TIMESTAMP');
