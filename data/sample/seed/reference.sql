-- The lists that do not change from day to day.

INSERT INTO regions VALUES (1, 'Americas'), (2, 'Europe'), (3, 'Asia Pacific');

-- Weight is the country's share of customers, in percent.
CREATE TEMP TABLE markets AS
FROM (VALUES
    ('US', 'United States', 1, 26, ['Denver', 'Seattle', 'New York', 'Portland']),
    ('CA', 'Canada', 1, 7, ['Vancouver', 'Toronto', 'Montréal']),
    ('BR', 'Brazil', 1, 7, ['São Paulo', 'Rio de Janeiro', 'Curitiba']),
    ('MX', 'Mexico', 1, 3, ['Mexico City', 'Monterrey']),
    ('DE', 'Germany', 2, 15, ['Berlin', 'Munich', 'Hamburg']),
    ('GB', 'United Kingdom', 2, 9, ['London', 'Edinburgh', 'Manchester']),
    ('FR', 'France', 2, 7, ['Paris', 'Lyon', 'Grenoble']),
    ('ES', 'Spain', 2, 3, ['Madrid', 'Barcelona']),
    ('SE', 'Sweden', 2, 3, ['Stockholm', 'Malmö']),
    ('JP', 'Japan', 3, 10, ['Tokyo', 'Osaka', 'Sapporo']),
    ('AU', 'Australia', 3, 7, ['Sydney', 'Melbourne']),
    ('NZ', 'New Zealand', 3, 3, ['Auckland', 'Christchurch'])
) AS _(country_code, name, region_id, weight, cities);

INSERT INTO countries SELECT country_code, name, region_id FROM markets;

-- Six products per category, each with its price in dollars.
CREATE TEMP TABLE assortment AS
FROM (VALUES
    (1, 'Tents', MAP {'Solo Tent': 189, 'Two-Person Tent': 279, 'Family Tent': 429,
        'Expedition Tent': 599, 'Rain Tarp': 59, 'Bivy Shelter': 129}),
    (2, 'Sleeping', MAP {'Down Sleeping Bag': 249, 'Summer Sleeping Bag': 99, 'Air Mat': 89,
        'Foam Mat': 29, 'Camp Pillow': 19, 'Hammock': 69}),
    (3, 'Backpacks', MAP {'Daypack 20L': 69, 'Hiking Pack 40L': 139, 'Trekking Pack 65L': 219,
        'Running Vest': 89, 'Duffel 90L': 119, 'Dry Bag': 24}),
    (4, 'Footwear', MAP {'Hiking Boots': 169, 'Trail Runners': 129, 'Approach Shoes': 119,
        'River Sandals': 59, 'Winter Boots': 199, 'Gaiters': 39}),
    (5, 'Clothing', MAP {'Rain Jacket': 159, 'Down Jacket': 229, 'Fleece Pullover': 79,
        'Merino Base Layer': 69, 'Hiking Pants': 89, 'Wool Socks': 18}),
    (6, 'Cooking', MAP {'Gas Stove': 54, 'Titanium Pot': 44, 'Water Filter': 39,
        'Insulated Bottle': 32, 'Camp Mug': 14, 'Coffee Press': 28}),
    (7, 'Climbing', MAP {'Climbing Rope 60m': 179, 'Harness': 69, 'Helmet': 74,
        'Quickdraw Set': 94, 'Chalk Bag': 16, 'Belay Device': 34}),
    (8, 'Navigation', MAP {'GPS Watch': 349, 'Compass': 26, 'Headlamp': 42,
        'Satellite Beacon': 299, 'Map Case': 15, 'Binoculars': 109})
) AS _(category_id, category, prices);

INSERT INTO categories SELECT category_id, category FROM assortment;

INSERT INTO products
SELECT
    (category_id - 1) * 6 + n AS id,
    printf('%s-%03d', upper(category[:3]), id),
    map_keys(prices)[n],
    category_id,
    pick('brand', id, ['Larchfell', 'Larchfell', 'Screewise', 'Screewise', 'Tarn & Tor', NULL]),
    map_values(prices)[n] * 100 AS price_cents,
    price_cents * draw_int('cost', id, 40, 62) // 100
FROM assortment, generate_series(1, 6) AS _(n)
ORDER BY id;

-- Each warehouse serves the region with the same id.
INSERT INTO warehouses VALUES (1, 'Reno', 'US'), (2, 'Leipzig', 'DE'), (3, 'Nagoya', 'JP');

INSERT INTO carriers VALUES
    ('KES', 'Kestrel Express', 3), ('HER', 'Heron Parcel', 5), ('TOR', 'Tortoise Freight', 8);

INSERT INTO support_agents
SELECT id, printf('Agent %02d', id), if(id <= 6, 'Front line', 'Escalations')
FROM generate_series(1, 8) AS _(id);
