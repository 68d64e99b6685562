SELECT
    n AS credit_id,
    1 + n * 5 % 60 AS rider_id,
    DATE '2024-02-01' + (n * 3)::INTEGER AS granted_on,
    50 + n * 41 % 400 AS amount_cents
FROM range(1, 91) AS t(n)
