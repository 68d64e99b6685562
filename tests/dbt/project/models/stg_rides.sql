-- Some rides have no rider, and riders above 60 do not exist.
SELECT
    n AS ride_id,
    CASE WHEN n % 17 > 0 THEN 1 + n * 31 % 64 END AS rider_id,
    TIMESTAMP '2023-11-01' + to_minutes(n * 613) AS started_at,
    ['electric', 'classic', 'cargo', 'classic', NULL][1 + n * 3 % 11 % 5] AS bike,
    CASE WHEN n % 23 > 0 THEN 3 + n * 13 % 55 END AS minutes,
    100 + n * 37 % 900 AS fare_cents,
    n % 7 = 0 AS is_free
FROM range(1, 1001) AS t(n)
