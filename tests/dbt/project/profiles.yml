bikes:
  target: local
  outputs:
    local: {type: duckdb, path: bikes.duckdb}
