SELECT
    n AS rider_id,
    CASE WHEN n % 11 > 0 THEN 1 + n % 4 END AS city_id,
    ['monthly', 'annual', 'casual', NULL][1 + n * 7 % 13 % 4] AS plan,
    DATE '2023-06-01' + (n * 9)::INTEGER AS joined_on
FROM range(1, 61) AS t(n)
