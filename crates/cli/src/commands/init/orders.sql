-- Takes each file that lands, once.
CREATE OR REFRESH STREAMING TABLE orders (
  CONSTRAINT has_amount EXPECT (amount > 0) ON VIOLATION DROP ROW
)
AS SELECT * FROM STREAM read_files('${landing}/orders', format => 'csv', schemaHints => 'amount DECIMAL(10, 2)')
