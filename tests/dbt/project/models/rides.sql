SELECT * FROM {{ ref('stg_rides') }}
