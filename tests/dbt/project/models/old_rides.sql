SELECT * FROM {{ ref('stg_rides') }} WHERE ride_id < 100
