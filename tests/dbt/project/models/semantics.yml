version: 2
semantic_models:
  - name: cities
    model: ref('cities')
    entities:
      - {name: city, type: primary, expr: city_id}
    dimensions:
      - {name: city_name, type: categorical}
      - {name: country, type: categorical}
  - name: riders
    model: ref('riders')
    defaults: {agg_time_dimension: joined_on}
    entities:
      - {name: rider, type: primary, expr: rider_id}
      - {name: city, type: foreign, expr: city_id}
    dimensions:
      - {name: plan, type: categorical}
      - {name: joined_on, type: time, type_params: {time_granularity: day}}
    measures:
      - {name: riders_joined, agg: count, expr: rider_id, create_metric: true}
  - name: rides
    model: ref('rides')
    defaults: {agg_time_dimension: started_at}
    entities:
      - {name: ride, type: primary, expr: ride_id}
      - {name: rider, type: foreign, expr: rider_id}
    dimensions:
      - {name: bike, type: categorical}
      - {name: length, type: categorical, expr: "CASE WHEN minutes > 30 THEN 'long' ELSE 'short' END"}
      - {name: is_free, type: categorical}
      - {name: started_at, type: time, type_params: {time_granularity: day}}
    measures:
      - {name: ride_count, agg: sum, expr: "1"}
      - {name: fares, agg: sum, expr: fare_cents / 100}
      - {name: minutes, agg: sum}
      - {name: timed_rides, agg: count, expr: minutes}
      - {name: mean_minutes, agg: average, expr: minutes}
      - {name: median_minutes, agg: median, expr: minutes}
      - {name: longest, agg: max, expr: minutes}
      - {name: shortest, agg: min, expr: minutes}
      - {name: distinct_riders, agg: count_distinct, expr: rider_id}
      - {name: free_rides, agg: sum_boolean, expr: is_free}
      - name: fare_on_last_day
        agg: sum
        expr: fare_cents
        non_additive_dimension: {name: started_at, window_choice: max, window_groupings: [rider]}
      - name: last_fare
        agg: sum
        expr: fare_cents
        non_additive_dimension: {name: started_at, window_choice: max}
  - name: credits
    model: ref('credits')
    defaults: {agg_time_dimension: granted_on}
    entities:
      - {name: credit, type: primary, expr: credit_id}
      - {name: rider, type: foreign, expr: rider_id}
    dimensions:
      - {name: granted_on, type: time, type_params: {time_granularity: day}}
    measures:
      - {name: credited, agg: sum, expr: amount_cents / 100}
  - name: wallets
    model: ref('wallets')
    defaults: {agg_time_dimension: read_at}
    entities:
      - {name: wallet_reading, type: primary, expr: reading_id}
      - {name: rider, type: foreign, expr: rider_id}
    dimensions:
      - {name: state, type: categorical}
      - {name: read_at, type: time, type_params: {time_granularity: day}}
    measures:
      - name: closing_total
        agg: sum
        expr: balance
        non_additive_dimension: {name: read_at, window_choice: max}
        create_metric: true
      - name: opening_total
        agg: sum
        expr: balance
        non_additive_dimension: {name: read_at, window_choice: min}
        create_metric: true
      - name: closing_balance
        agg: sum
        expr: balance
        non_additive_dimension: {name: read_at, window_choice: max, window_groupings: [rider]}
        create_metric: true
      - name: opening_balance
        agg: sum
        expr: balance
        non_additive_dimension: {name: read_at, window_choice: min, window_groupings: [rider]}
        create_metric: true

metrics:
  - {name: ride_count, label: Hires, type: simple, type_params: {measure: ride_count}}
  - {name: revenue, label: Takings, description: Fares in euros., type: simple, type_params: {measure: fares}}
  - {name: minutes, label: Minutes, type: simple, type_params: {measure: minutes}}
  - {name: timed_rides, label: Timed rides, type: simple, type_params: {measure: timed_rides}}
  - {name: mean_minutes, label: Mean minutes, type: simple, type_params: {measure: mean_minutes}}
  - {name: median_minutes, label: Median minutes, type: simple, type_params: {measure: median_minutes}}
  - {name: longest, label: Longest, type: simple, type_params: {measure: longest}}
  - {name: shortest, label: Shortest, type: simple, type_params: {measure: shortest}}
  - {name: active_riders, label: Active riders, type: simple, type_params: {measure: distinct_riders}}
  - {name: free_rides, label: Free rides, type: simple, type_params: {measure: free_rides}}
  - {name: credited, label: Credited, type: simple, type_params: {measure: credited}}
  - name: credited_or_zero
    label: Credited or zero
    type: simple
    type_params: {measure: {name: credited, fill_nulls_with: 0}}
  - name: electric_rides
    label: Electric rides
    type: simple
    type_params: {measure: ride_count}
    filter: "{{ Dimension('ride__bike') }} = 'electric'"
  - name: member_revenue
    label: Member revenue
    type: simple
    type_params:
      measure:
        name: fares
        filter: "{{ Dimension('rider__plan') }} = 'annual' OR {{ Dimension('rider__plan') }} = 'monthly'"
    filter: "NOT {{ Dimension('ride__is_free') }}"
  - name: austrian_rides
    label: Austrian rides
    type: simple
    type_params: {measure: ride_count}
    filter: "{{ Dimension('city__country', entity_path=['rider']) }} = 'Austria'"
  - name: rides_since_spring
    label: Rides since spring
    type: simple
    type_params: {measure: ride_count}
    filter: "{{ TimeDimension('metric_time', 'month') }} > '2024-03-01' AND {{ Entity('rider') }} IS NOT NULL"
  - name: electric_share
    label: Electric share
    type: ratio
    type_params: {numerator: electric_rides, denominator: ride_count}
  - name: cargo_share
    label: Cargo share
    type: ratio
    type_params:
      numerator: {name: ride_count, alias: cargo, filter: "{{ Dimension('ride__bike') }} = 'cargo'"}
      denominator: ride_count
  - name: credit_rate
    label: Credit rate
    type: ratio
    type_params: {numerator: credited, denominator: revenue}
  - name: annual_credit_rate
    label: Annual credit rate
    type: ratio
    type_params: {numerator: credited, denominator: revenue}
    filter: "{{ Dimension('rider__plan') }} = 'annual'"
  - name: net_revenue
    label: Net revenue
    type: derived
    type_params:
      expr: revenue - given
      metrics: [{name: revenue}, {name: credited_or_zero, alias: given}]
  - name: net_per_ride
    label: Net per ride
    type: derived
    type_params:
      expr: net_revenue / ride_count
      metrics: [{name: net_revenue}, {name: ride_count}]

  - {name: last_fare, label: Last fare, type: simple, type_params: {measure: last_fare}}
  - {name: fare_on_last_day, label: Fare on last day, type: simple, type_params: {measure: fare_on_last_day}}
  - name: frozen_balance
    label: Frozen balance
    type: simple
    type_params: {measure: closing_balance}
    filter: "{{ Dimension('wallet_reading__state') }} = 'frozen'"
  - name: frozen_share
    label: Frozen share
    type: ratio
    type_params:
      numerator: {name: closing_total, alias: frozen, filter: "{{ Dimension('wallet_reading__state') }} = 'frozen'"}
      denominator: closing_total

  - {name: revenue_so_far, label: Revenue so far, type: cumulative, type_params: {measure: fares}}
  - name: revenue_ever
    label: Revenue ever
    type: cumulative
    type_params: {measure: fares, cumulative_type_params: {period_agg: last}}
  - name: weekly_riders
    label: Weekly riders
    type: cumulative
    type_params: {measure: distinct_riders, cumulative_type_params: {window: 7 days, period_agg: last}}
  - name: recent_electric_revenue
    label: Recent electric revenue
    type: cumulative
    type_params: {measure: fares, cumulative_type_params: {window: 1 month}}
    filter: "{{ Dimension('ride__bike') }} = 'electric'"
  - name: rides_this_far_in_month
    label: Rides this far in month
    type: cumulative
    type_params: {measure: ride_count, cumulative_type_params: {grain_to_date: month, period_agg: last}}
  - name: rides_this_far_in_year
    label: Rides this far in year
    type: cumulative
    type_params: {measure: ride_count, cumulative_type_params: {grain_to_date: year, period_agg: first}}
  - name: share_so_far
    label: Share so far
    type: ratio
    type_params: {numerator: revenue, denominator: revenue_ever}

  - name: revenue_growth
    label: Revenue growth %
    type: derived
    type_params:
      expr: (revenue - earlier) * 100 / earlier
      metrics: [{name: revenue}, {name: revenue, alias: earlier, offset_window: 1 month}]
  - name: fortnight_gain
    label: Fortnight gain
    type: derived
    type_params:
      expr: active_riders - earlier
      metrics: [{name: active_riders}, {name: active_riders, alias: earlier, offset_window: 14 days}]
  - name: balance_gain
    label: Balance gain
    type: derived
    type_params:
      expr: closing_balance - earlier
      metrics: [{name: closing_balance}, {name: closing_balance, alias: earlier, offset_window: 1 month}]
  - name: earlier_revenue_ever
    label: Earlier revenue ever
    type: derived
    type_params:
      expr: earlier
      metrics: [{name: revenue_ever, alias: earlier, offset_window: 2 weeks}]
  - name: earlier_net_revenue
    label: Earlier net revenue
    type: derived
    type_params:
      expr: earlier
      metrics: [{name: net_revenue, alias: earlier, offset_window: 1 quarter}]

  # What askwell cannot carry over.
  - name: mean_weekly_riders
    label: Mean weekly riders
    type: cumulative
    type_params: {measure: distinct_riders, cumulative_type_params: {window: 7 days, period_agg: average}}
  - name: gain_since_first
    label: Gain since first
    type: derived
    type_params:
      expr: revenue - earlier
      metrics: [{name: revenue}, {name: revenue, alias: earlier, offset_to_grain: month}]
  - name: frequent_riders
    label: Frequent riders
    type: simple
    type_params: {measure: riders_joined}
    filter: "{{ Metric('ride_count', group_by=['rider']) }} > 15"
