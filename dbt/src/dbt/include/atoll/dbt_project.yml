name: dbt_atoll
version: "1.0"
config-version: 2
macro-paths: [macros]
