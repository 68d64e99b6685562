version: 2
models:
  - name: days
    time_spine: {standard_granularity_column: date_day}
    columns:
      - {name: date_day, granularity: day}
  - name: old_rides
    description: The first rides.
    deprecation_date: 2024-06-01
  - name: rides
    description: One row per bicycle hire.
    columns:
      - name: fare_cents
        description: What the rider paid.
        data_tests: [not_null]
  - name: riders
    columns:
      - name: rider_id
        data_tests: [unique]
  - name: old_riders
    columns:
      - name: home
        data_tests:
          - relationships:
              arguments: {to: "ref('cities')", field: city_id}
