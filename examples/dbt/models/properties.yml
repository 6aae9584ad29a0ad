sources:
  - name: raw
    tables:
      - name: products
      - name: orders

models:
  - name: revenue_watermark
    description: Revenue by order, kept by a watermark and a merge.
  - name: revenue_maintained
    description: Revenue by order, kept by Atoll.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
