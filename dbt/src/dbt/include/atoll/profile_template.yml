fixed:
  type: atoll
prompts:
  path:
    hint: the folder that holds the warehouse; it is made if it is missing
    default: warehouse
  schema:
    hint: where dbt builds its models
    default: main
  threads:
    hint: models that are built at once
    type: int
    default: 4
