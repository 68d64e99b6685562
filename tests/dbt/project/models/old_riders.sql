SELECT rider_id, city_id AS home FROM {{ ref('riders') }}
