-- Macros and the calendar that the other scripts share. Temporary objects do not reach the file.

-- A number in [0, 1) that depends only on the seed, the label and the key.
-- MD5, unlike hash(), gives the same value in every DuckDB release.
CREATE TEMP MACRO draw(label, key) AS
    (md5_number_lower(concat(getvariable('seed'), label, ':', key)) >> 32) / 4294967296;

-- A whole number from low through high.
CREATE TEMP MACRO draw_int(label, key, low, high) AS
    low + floor(draw(label, key) * (high - low + 1))::INTEGER;

-- One element of a list. Repeating an element makes it likelier.
CREATE TEMP MACRO pick(label, key, choices) AS choices[draw_int(label, key, 1, len(choices))];

-- The moment, or NULL when it falls after today.
CREATE TEMP MACRO so_far(moment) AS CASE WHEN moment::DATE <= getvariable('today') THEN moment END;

-- Demand is the expected number of orders: steady growth, peaks in summer and before Christmas,
-- and busier weekends.
CREATE TEMP TABLE calendar AS
SELECT
    range::DATE AS day,
    day - getvariable('first_day') AS day_number,
    date_diff('quarter', getvariable('first_day'), day) AS quarter_number,
    6 + day_number * 0.0098::DOUBLE AS trend,
    trend
        * [0.75, 0.7, 0.85, 0.95, 1.1, 1.2, 1.2, 1.05, 0.9, 0.85, 1.2, 1.25][month(day)]
        * if(isodow(day) >= 6, 1.15, 0.97) AS demand
FROM range(getvariable('first_day'), getvariable('today') + 1, INTERVAL 1 DAY);
