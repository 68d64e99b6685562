name: bikes
version: "1.0"
profile: bikes
flags:
  send_anonymous_usage_stats: false
models:
  bikes:
    +materialized: table
    +persist_docs: {relation: true, columns: true}
