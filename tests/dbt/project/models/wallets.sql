-- Some riders are read twice in a day, some go unread for weeks, and some readings have no rider.
SELECT
    n AS reading_id,
    CASE WHEN n % 19 > 0 THEN 1 + n * n % 59 END AS rider_id,
    TIMESTAMP '2024-01-01' + to_minutes(n * 437) AS read_at,
    CASE WHEN n * 5 % 13 < 3 THEN 'frozen' ELSE 'open' END AS state,
    n * 53 % 700 AS balance
FROM range(1, 1001) AS t(n)
