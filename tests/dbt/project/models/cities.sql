SELECT * FROM (VALUES (1, 'Lyon', 'France'), (2, 'Graz', 'Austria'), (3, 'Linz', 'Austria'), (4, 'Nowhere', NULL))
    AS t(city_id, city_name, country)
