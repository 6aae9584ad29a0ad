shop:
  target: dev
  outputs:
    dev:
      type: atoll
      path: warehouse
      schema: main
