BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'team','first_tables','2026-09-17 09:49:25.103063+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'team','audit_and_delivery','2026-09-17 09:49:25.108670+00:00');
INSERT INTO "_sqlite_migrations" VALUES(3,'team','schedules','2026-09-17 09:49:25.110352+00:00');
CREATE TABLE audit (
            id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, way TEXT NOT NULL, user TEXT NOT NULL,
            name TEXT NOT NULL, channel TEXT NOT NULL, text TEXT NOT NULL, status TEXT NOT NULL DEFAULT 'unfinished',
            model_calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, seconds REAL);
INSERT INTO "audit" VALUES(1,'2026-09-17T09:49:30.779125+00:00','slack','U1','Finance One','C1','revenue by region','done',0,0,0,0.039);
INSERT INTO "audit" VALUES(2,'2026-09-17T09:49:32.506228+00:00','slack','U1','Finance One','C1','revenue last month','done',0,0,0,0.014);
INSERT INTO "audit" VALUES(3,'2026-09-17T09:49:32.596369+00:00','slack','U1','Finance One','C1','revenue in North last month','done',0,0,0,0.02);
INSERT INTO "audit" VALUES(4,'2026-09-17T09:49:32.753276+00:00','slack','U1','Finance One','C1','what went back to buyers','done',2,200,40,0.129);
INSERT INTO "audit" VALUES(5,'2026-09-17T09:49:32.965214+00:00','slack','U1','Finance One','C1','what did lateness cost us','done',2,200,40,0.079);
INSERT INTO "audit" VALUES(6,'2026-09-17T09:49:33.131553+00:00','slack','U1','Finance One','C1','what did lateness cost us
Your earlier answer to this was wrong: It counts broken goods too','done',2,200,40,0.096);
INSERT INTO "audit" VALUES(7,'2026-09-17T09:49:33.326699+00:00','slack','U1','Finance One','C1','what is everything worth','done',2,200,40,0.07);
INSERT INTO "audit" VALUES(8,'2026-09-17T09:49:33.468120+00:00','slack','U1','Finance One','C1','revenue last month vs previous month','done',0,0,0,0.036);
INSERT INTO "audit" VALUES(9,'2026-09-17T09:49:33.659506+00:00','slack','U1','Finance One','C1','what was the top ticket last month','done',2,200,40,0.092);
INSERT INTO "audit" VALUES(10,'2026-09-17T09:49:33.902100+00:00','slack','U1','Finance One','C1','revenue in South','done',0,0,0,0.014);
INSERT INTO "audit" VALUES(11,'2026-09-17T09:49:34.133953+00:00','slack','U1','Finance One','C1','revenue','done',0,0,0,0.012);
INSERT INTO "audit" VALUES(12,'2026-09-17T09:49:34.226817+00:00','slack','U1','Finance One','C1','what went back for breakage','done',2,200,40,0.095);
INSERT INTO "audit" VALUES(13,'2026-09-17T09:49:34.400827+00:00','slack','U1','Finance One','C1','what are the tests worth','done',2,200,40,0.09);
INSERT INTO "audit" VALUES(14,'2026-09-17T09:49:34.567526+00:00','slack','U1','Finance One','C1','refund spread','done',3,300,60,0.105);
INSERT INTO "audit" VALUES(15,'2026-09-17T09:49:34.848551+00:00','slack','U1','Finance One','C1','what is the largest refund','done',0,0,0,0.01);
INSERT INTO "audit" VALUES(16,'2026-09-17T09:49:34.939493+00:00','slack','U1','Finance One','C1','what is the smallest refund','done',2,200,40,0.093);
INSERT INTO "audit" VALUES(17,'2026-09-17T09:49:35.113112+00:00','slack','U1','Finance One','C1','revenue in North','done',0,0,0,0.018);
INSERT INTO "audit" VALUES(18,'2026-09-17T09:49:35.187653+00:00','slack','U1','Finance One','C1','revenue','done',0,0,0,0.012);
INSERT INTO "audit" VALUES(19,'2026-09-17T09:49:35.254785+00:00','slack','U1','Finance One','C1','what is the smallest refund','unfinished',0,0,0,NULL);
INSERT INTO "audit" VALUES(20,'2026-09-17T09:49:40.662948+00:00','build','','','','','done',0,0,0,0.664);
CREATE TABLE definitions (
            id INTEGER PRIMARY KEY, term TEXT NOT NULL, meaning TEXT NOT NULL, author TEXT NOT NULL,
            time TEXT NOT NULL, "table" TEXT NOT NULL, author_id TEXT NOT NULL, channel TEXT NOT NULL,
            locked INTEGER NOT NULL);
INSERT INTO "definitions" VALUES(1,'whale','a customer who spent over 5000','data_team','2026-09-17T09:49:26.933629+00:00','','','',0);
INSERT INTO "definitions" VALUES(2,'visits','leave out visits by staff','data_team','2026-09-17T09:49:27.692501+00:00','visits','','',0);
INSERT INTO "definitions" VALUES(3,'whale','a customer who spent over 9000','Finance One','2026-09-17T09:49:30.581231+00:00','','U1','',0);
INSERT INTO "definitions" VALUES(4,'dormant','no order in a year','Finance One','2026-09-17T09:49:30.611319+00:00','','U1','',0);
INSERT INTO "definitions" VALUES(5,'dormant','','Finance One','2026-09-17T09:49:30.663548+00:00','','U1','',0);
INSERT INTO "definitions" VALUES(6,'churn','no order in 90 days','Support One','2026-09-17T09:49:30.676420+00:00','','U2','',0);
INSERT INTO "definitions" VALUES(7,'churn','no order in 90 days','Support One','2026-09-17T09:49:30.676420+00:00','','U2','',1);
INSERT INTO "definitions" VALUES(8,'active','ordered this month','Finance One','2026-09-17T09:49:30.703716+00:00','','U1','C1',0);
INSERT INTO "definitions" VALUES(9,'active','wrote to support this month','Support One','2026-09-17T09:49:30.712911+00:00','','U2','C2',0);
INSERT INTO "definitions" VALUES(10,'promo','an order with a voucher','Finance One','2026-09-17T09:49:30.722168+00:00','','U1','C1',0);
CREATE TABLE descriptions (source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, "table" TEXT, "column" TEXT, description TEXT);
INSERT INTO "descriptions" VALUES(1,'orders','','One row for each purchase.');
INSERT INTO "descriptions" VALUES(1,'refunds','amount','Money handed back as goodwill.');
INSERT INTO "descriptions" VALUES(1,'old_orders','','Purchases from the first shop system.');
CREATE TABLE facts (source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, "table" TEXT, kind TEXT, value TEXT);
INSERT INTO "facts" VALUES(1,'orders','owner','"finance"');
INSERT INTO "facts" VALUES(1,'orders','certified','""');
INSERT INTO "facts" VALUES(1,'old_orders','deprecated','""');
CREATE TABLE feedback (
            turn INTEGER NOT NULL REFERENCES turns, user TEXT NOT NULL, verdict TEXT NOT NULL,
            comment TEXT NOT NULL, time TEXT NOT NULL, PRIMARY KEY (turn, user));
INSERT INTO "feedback" VALUES(4,'U1','helpful','','2026-09-17T09:49:32.914582+00:00');
INSERT INTO "feedback" VALUES(5,'U1','wrong','It counts broken goods too','2026-09-17T09:49:33.084445+00:00');
CREATE TABLE glossary_version(number);
INSERT INTO "glossary_version" VALUES(11);
CREATE TABLE inbox (
            id INTEGER PRIMARY KEY, channel TEXT NOT NULL, ts TEXT NOT NULL, thread TEXT NOT NULL,
            user TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL, response_url TEXT NOT NULL,
            lane TEXT NOT NULL, state TEXT NOT NULL, time TEXT NOT NULL, tries INTEGER NOT NULL DEFAULT 0, crashes INTEGER NOT NULL DEFAULT 0, reply TEXT NOT NULL DEFAULT '', not_before TEXT NOT NULL DEFAULT '', shared INTEGER NOT NULL DEFAULT 0, way TEXT NOT NULL DEFAULT 'slack', UNIQUE (channel, ts));
INSERT INTO "inbox" VALUES(1,'C1','1789638567.000028','1789638567.000028','U1','ask','','','1789638567.000028','done','2026-09-17T09:49:30.730407+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(2,'C1','1789638567.000035','1789638567.000035','U1','ask','','','1789638567.000035','done','2026-09-17T09:49:32.460851+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(3,'C1','1789638567.000040','1789638567.000040','U1','ask','','','1789638567.000040','done','2026-09-17T09:49:32.552335+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(4,'C1','1789638567.000060','1789638567.000060','U1','ask','','','1789638567.000060','done','2026-09-17T09:49:32.710436+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(5,'C1','1789638567.000076','1789638567.000076','U1','ask','','','1789638567.000076','done','2026-09-17T09:49:32.919115+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(6,'C1','1789638573.086127','1789638567.000076','U1','ask','','','1789638567.000076','done','2026-09-17T09:49:33.086206+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(7,'C1','1789638567.000108','1789638567.000108','U1','ask','','','1789638567.000108','done','2026-09-17T09:49:33.282331+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(8,'C1','1789638567.000113','1789638567.000113','U1','ask','','','1789638567.000113','done','2026-09-17T09:49:33.424470+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(9,'C1','1789638567.000118','1789638567.000113','U1','overheard','','','1789638567.000113','done','2026-09-17T09:49:33.540776+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(10,'C1','1789638567.000122','1789638567.000122','U1','ask','','','1789638567.000122','done','2026-09-17T09:49:33.615951+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(11,'C1','1789638567.000127','1789638567.000122','U1','overheard','','','1789638567.000122','done','2026-09-17T09:49:33.784862+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(12,'C1','1789638567.000131','1789638567.000131','U1','ask','','','1789638567.000131','done','2026-09-17T09:49:33.858372+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(13,'C1','1789638567.000136','1789638567.000131','U1','overheard','','','1789638567.000131','done','2026-09-17T09:49:33.954901+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(14,'C1','1789638567.000140','1789638567.000140','U1','ask','','','1789638567.000140','done','2026-09-17T09:49:34.090272+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(15,'C1','1789638567.000145','1789638567.000145','U1','ask','','','1789638567.000145','done','2026-09-17T09:49:34.182726+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(16,'C1','1789638567.000150','1789638567.000150','U1','ask','','','1789638567.000150','done','2026-09-17T09:49:34.356594+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(17,'C1','1789638567.000155','1789638567.000155','U1','ask','','','1789638567.000155','done','2026-09-17T09:49:34.523482+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(18,'C1','1789638567.000162','1789638567.000162','U1','ask','','','1789638567.000162','done','2026-09-17T09:49:34.804292+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(19,'C1','1789638567.000167','1789638567.000167','U1','ask','','','1789638567.000167','done','2026-09-17T09:49:34.895515+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(20,'C1','1789638567.000172','1789638567.000172','U1','ask','revenue in North','','1789638567.000172','waiting','2026-09-17T09:49:35.070014+00:00',1,0,'[{"channel":"C1","thread":"1789638567.000172","content":{"text":"Revenue where region is North: 522,374","blocks":[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"Revenue where region is North:"}]}]},{"type":"header","text":{"type":"plain_text","text":"522,374","emoji":false}},{"type":"rich_text","elements":[{"type":"rich_text_preformatted","language":"sql","elements":[{"type":"text","text":"SELECT\n  SUM(orders.total) AS revenue\nFROM orders\nWHERE\n  orders.is_test = 0 AND orders.region = ''North''"}]}]},{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"Definitions","style":{"bold":true}}]},{"type":"rich_text_list","style":"bullet","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"revenue: Money taken. (from model.yml)"}]}]}]},{"type":"context","elements":[{"type":"plain_text","text":"📐 Governed: computed from the team''s semantic model  ·  Tables: orders","emoji":false}]},{"type":"actions","elements":[{"type":"button","text":{"type":"plain_text","text":"By month","emoji":false},"action_id":"ask:0","value":"Revenue by month where region is North"}]},{"type":"actions","elements":[{"type":"button","text":{"type":"plain_text","text":"Edit SQL","emoji":false},"action_id":"sql","value":"17"},{"type":"button","text":{"type":"plain_text","text":"Explain","emoji":false},"action_id":"explain","value":"17"},{"type":"button","text":{"type":"plain_text","text":"Helpful","emoji":false},"action_id":"helpful","value":"17"},{"type":"button","text":{"type":"plain_text","text":"Wrong","emoji":false},"action_id":"wrong","value":"17"},{"type":"button","text":{"type":"plain_text","text":"Verify","emoji":false},"action_id":"verify","value":"17"},{"type":"button","text":{"type":"plain_text","text":"Ask the data team","emoji":false},"action_id":"escalate","value":"17"},{"type":"button","text":{"type":"plain_text","text":"Define a term","emoji":false},"action_id":"define"}]}]},"turn":0,"response_url":""}]','2026-09-17T09:49:35.646197+00:00',0,'slack');
INSERT INTO "inbox" VALUES(21,'C1','1789638567.000175','1789638567.000175','U1','ask','revenue','','1789638567.000175','waiting','2026-09-17T09:49:35.115758+00:00',1,0,'[{"channel":"C1","thread":"1789638567.000175","content":{"text":"Revenue: 535,204","blocks":[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"Revenue:"}]}]},{"type":"header","text":{"type":"plain_text","text":"535,204","emoji":false}},{"type":"rich_text","elements":[{"type":"rich_text_preformatted","language":"sql","elements":[{"type":"text","text":"SELECT\n  SUM(orders.total) AS revenue\nFROM orders\nWHERE\n  orders.is_test = 0"}]}]},{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"Definitions","style":{"bold":true}}]},{"type":"rich_text_list","style":"bullet","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"revenue: Money taken. (from model.yml)"}]}]}]},{"type":"context","elements":[{"type":"plain_text","text":"📐 Governed: computed from the team''s semantic model  ·  Tables: orders","emoji":false}]},{"type":"actions","elements":[{"type":"button","text":{"type":"plain_text","text":"By month","emoji":false},"action_id":"ask:0","value":"Revenue by month"},{"type":"button","text":{"type":"plain_text","text":"By region","emoji":false},"action_id":"ask:1","value":"Revenue by region"}]},{"type":"actions","elements":[{"type":"button","text":{"type":"plain_text","text":"Edit SQL","emoji":false},"action_id":"sql","value":"18"},{"type":"button","text":{"type":"plain_text","text":"Explain","emoji":false},"action_id":"explain","value":"18"},{"type":"button","text":{"type":"plain_text","text":"Helpful","emoji":false},"action_id":"helpful","value":"18"},{"type":"button","text":{"type":"plain_text","text":"Wrong","emoji":false},"action_id":"wrong","value":"18"},{"type":"button","text":{"type":"plain_text","text":"Verify","emoji":false},"action_id":"verify","value":"18"},{"type":"button","text":{"type":"plain_text","text":"Ask the data team","emoji":false},"action_id":"escalate","value":"18"},{"type":"button","text":{"type":"plain_text","text":"Define a term","emoji":false},"action_id":"define"}]}]},"turn":0,"response_url":""}]','2026-09-17T09:49:35.703537+00:00',0,'slack');
INSERT INTO "inbox" VALUES(22,'C1','1789638567.000181','1789638567.000167','U1','dig','16','','1789638567.000167','working','2026-09-17T09:49:35.207829+00:00',1,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(23,'C1','1789638567.000191','1789638567.000191','U1','ask','revenue last month','','1789638567.000191','waiting','2026-09-17T09:49:35.269760+00:00',0,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(24,'C1','1789638567.000194','1789638567.000140','U1','overheard','only North','','1789638567.000140','waiting','2026-09-17T09:49:35.315964+00:00',0,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(25,'C1','1789638567.000196','1789638567.000145','U1','click','what is the largest refund','','1789638567.000145','waiting','2026-09-17T09:49:35.360013+00:00',0,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(26,'C1','1789638567.000206','1789638567.000150','U1','scan','13','','1789638567.000150','waiting','2026-09-17T09:49:35.363053+00:00',0,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(27,'C1','1789638567.000214','1789638567.000155','U1','csv','14','','1789638567.000155','waiting','2026-09-17T09:49:35.365546+00:00',0,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(28,'C1','1789638575.413815','1789638567.000162','U1','sql','15
SELECT sum(total) AS old FROM old_orders','','1789638567.000162','waiting','2026-09-17T09:49:35.413930+00:00',0,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(29,'C1','1789638575.416830','','U1','fix','SELECT sum(amont) FROM refunds','{{SLACK}}/respond/236','1789638575.416830','waiting','2026-09-17T09:49:35.416940+00:00',0,0,'','',0,'slack');
INSERT INTO "inbox" VALUES(30,'C1','1789603200.000003','','U1','schedule','3','','1789603200.000003','waiting','2026-09-17T09:49:38.798743+00:00',0,0,'','',0,'slack');
CREATE TABLE jargon (source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, term TEXT, meaning TEXT, channel TEXT);
INSERT INTO "jargon" VALUES(2,'clawback','money paid out in refunds','');
CREATE TABLE models (source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, json TEXT);
INSERT INTO "models" VALUES(5,'{"entities":[{"place":"model.yml:2","name":"orders","table":"orders","key":["id"],"time":"placed_on","attributes":[{"place":"model.yml:7","name":"placed_on","type":"time"},{"place":"model.yml:8","name":"region","values":[["North",["Nordics"]]]}]}],"metrics":[{"place":"model.yml:12","name":"revenue","description":"Money taken.","synonyms":["turnover"],"entity":"orders","sql":"SUM(total)","filters":["real_orders"]}],"filters":[{"place":"model.yml:10","name":"real_orders","entity":"orders","sql":"is_test = 0"}]}');
CREATE TABLE queries (source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, sql TEXT, question TEXT, user TEXT, time TEXT, verified_by TEXT);
INSERT INTO "queries" VALUES(3,'SELECT count(*) FROM visits','footfall so far','support_1','2026-01-05T09:00:00+00:00','');
INSERT INTO "queries" VALUES(3,'SELECT reason, count(*) FROM refunds GROUP BY reason','','support_1','2026-01-06T09:00:00+00:00','');
INSERT INTO "queries" VALUES(4,'SELECT max(amount) AS largest FROM refunds','what is the largest refund','','','data_team');
INSERT INTO "queries" VALUES(4,'SELECT sum(postage) AS postage FROM refunds','what did postage cost','','','data_team');
INSERT INTO "queries" VALUES(6,'SELECT min(amount) AS smallest FROM refunds','what is the smallest refund','','','data_team');
CREATE TABLE schedules (
            id INTEGER PRIMARY KEY AUTOINCREMENT, way TEXT NOT NULL, turn INTEGER NOT NULL REFERENCES turns,
            user TEXT NOT NULL, timing TEXT NOT NULL, due TEXT NOT NULL, UNIQUE (turn, user, timing));
INSERT INTO "schedules" VALUES(1,'slack',8,'U1','{"weekdays": [0], "monthday": 0, "hour": 9, "minute": 0, "zone": "Asia/Tokyo"}','2026-09-21T00:00:00.000000+00:00');
INSERT INTO "schedules" VALUES(2,'slack',9,'U1','{"weekdays": [], "monthday": 1, "hour": 9, "minute": 0, "zone": "Asia/Tokyo"}','2026-10-01T00:00:00.000000+00:00');
INSERT INTO "schedules" VALUES(3,'slack',10,'U1','{"weekdays": [0, 1, 2, 3, 4, 5, 6], "monthday": 0, "hour": 9, "minute": 0, "zone": "Asia/Tokyo"}','2026-09-18T00:00:00.000000+00:00');
CREATE TABLE sources (
            id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, from_settings INTEGER NOT NULL,
            time TEXT NOT NULL);
INSERT INTO "sources" VALUES(1,'{{FOLDER}}/imports/descriptions.csv',0,'2026-09-17T09:49:25.204052+00:00');
INSERT INTO "sources" VALUES(2,'{{FOLDER}}/imports/jargon.csv',0,'2026-09-17T09:49:25.205347+00:00');
INSERT INTO "sources" VALUES(3,'{{FOLDER}}/imports/queries.jsonl',0,'2026-09-17T09:49:25.206140+00:00');
INSERT INTO "sources" VALUES(4,'{{FOLDER}}/imports/verified.jsonl',0,'2026-09-17T09:49:25.206771+00:00');
INSERT INTO "sources" VALUES(5,'{{FOLDER}}/imports/model.yml',0,'2026-09-17T09:49:25.207368+00:00');
INSERT INTO "sources" VALUES(6,'{{FOLDER}}/imports/verified_later.csv',0,'2026-09-17T09:49:40.656727+00:00');
CREATE TABLE statements (
            entry INTEGER NOT NULL REFERENCES audit ON DELETE CASCADE, sql TEXT NOT NULL, estimated_bytes INTEGER,
            seconds REAL NOT NULL, rows INTEGER, error TEXT NOT NULL);
INSERT INTO "statements" VALUES(1,'SELECT
  orders.region AS region,
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0
GROUP BY
  1
ORDER BY
  revenue DESC,
  region NULLS LAST',NULL,0.0005,2,'');
INSERT INTO "statements" VALUES(2,'SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0
  AND orders.placed_on >= ''2026-08-01''
  AND orders.placed_on < ''2026-09-01''',NULL,0.0004,1,'');
INSERT INTO "statements" VALUES(3,'SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0
  AND orders.region = ''North''
  AND orders.placed_on >= ''2026-08-01''
  AND orders.placed_on < ''2026-09-01''',NULL,0.0003,1,'');
INSERT INTO "statements" VALUES(4,'SELECT sum(amount) AS refunded FROM refunds',NULL,0.0003,1,'');
INSERT INTO "statements" VALUES(5,'SELECT sum(amount) AS cost FROM refunds',NULL,0.0002,1,'');
INSERT INTO "statements" VALUES(6,'SELECT sum(amount) AS cost FROM refunds WHERE reason <> ''broken''',NULL,0.0005,1,'');
INSERT INTO "statements" VALUES(8,'WITH  cte_0_755a0651  AS (
  SELECT
    SUM(orders.total) AS revenue
  FROM orders
  WHERE
    orders.is_test = 0
    AND orders.placed_on >= ''2026-08-01''
    AND orders.placed_on < ''2026-09-01''
),  cte_1_755a0651  AS (
  SELECT
    SUM(orders.total) AS revenue
  FROM orders
  WHERE
    orders.is_test = 0
    AND orders.placed_on >= ''2026-07-01''
    AND orders.placed_on < ''2026-08-01''
)
SELECT
  COALESCE(revenue_totals.revenue, 0) AS revenue,
  COALESCE(revenue_before_totals.revenue, 0) AS revenue_before,
  COALESCE(revenue_totals.revenue, 0) - COALESCE(revenue_before_totals.revenue, 0) AS revenue_change,
  CAST((
    100 * (
      COALESCE(revenue_totals.revenue, 0) - COALESCE(revenue_before_totals.revenue, 0)
    )
  ) AS REAL) / NULLIF(ABS(COALESCE(revenue_before_totals.revenue, 0)), 0) AS revenue_change_percent
FROM  cte_0_755a0651 AS revenue_totals
CROSS JOIN  cte_1_755a0651 AS revenue_before_totals',NULL,0.0008,1,'');
INSERT INTO "statements" VALUES(9,'SELECT max(total) AS top FROM orders WHERE placed_on >= date(CURRENT_DATE, ''start of month'', ''-1 months'') AND placed_on < date(CURRENT_DATE, ''start of month'')',NULL,0.0004,1,'');
INSERT INTO "statements" VALUES(10,'SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0 AND orders.region = ''South''',NULL,0.0004,1,'');
INSERT INTO "statements" VALUES(11,'SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0',NULL,0.0003,1,'');
INSERT INTO "statements" VALUES(12,'SELECT sum(amount) AS breakage FROM refunds WHERE reason = ''broken''',NULL,0.0004,1,'');
INSERT INTO "statements" VALUES(14,'SELECT reason, sum(amount) AS refunded FROM refunds GROUP BY reason',NULL,0.0005,2,'');
INSERT INTO "statements" VALUES(15,'SELECT max(amount) AS largest FROM refunds',NULL,0.0005,1,'');
INSERT INTO "statements" VALUES(16,'SELECT min(amount) AS least FROM refunds WHERE reason = ''broken''',NULL,0.0003,1,'');
INSERT INTO "statements" VALUES(17,'SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0 AND orders.region = ''North''',NULL,0.0003,1,'');
INSERT INTO "statements" VALUES(18,'SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0',NULL,0.0004,1,'');
CREATE TABLE turns (
            id INTEGER PRIMARY KEY, channel TEXT NOT NULL, thread TEXT NOT NULL, ts TEXT NOT NULL,
            user TEXT NOT NULL, question TEXT NOT NULL, status TEXT NOT NULL, text TEXT NOT NULL,
            sql TEXT NOT NULL, explanation TEXT NOT NULL, trace TEXT NOT NULL, request TEXT NOT NULL,
            login TEXT NOT NULL, time TEXT NOT NULL, trust TEXT NOT NULL DEFAULT '', tables TEXT NOT NULL DEFAULT '[]', assumptions TEXT NOT NULL DEFAULT '[]', is_as_typed INTEGER NOT NULL DEFAULT 0, intent TEXT NOT NULL DEFAULT '');
INSERT INTO "turns" VALUES(1,'C1','1789638567.000028','1789638567.000028','U1','Revenue by region','answered','Revenue by region: North: 22,374; South: 12,830','SELECT
  orders.region AS region,
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0
GROUP BY
  1
ORDER BY
  revenue DESC,
  region NULLS LAST','Reads orders: One row for each purchase.
Keeps rows where orders.is_test = 0.
Makes one row for each orders.region.
Computes revenue as SUM(orders.total).
Sorts by revenue DESC, region NULLS LAST.','running the query','{"metrics":["revenue"],"dimensions":["orders.region"],"conditions":[],"filters":[],"period":"","grain":"","compare":false,"order":"","limit":0}','finance_1','2026-09-17T09:49:30.818815+00:00','governed','["orders"]','[]',0,'write');
INSERT INTO "turns" VALUES(2,'C1','1789638567.000035','1789638567.000035','U1','Revenue, last month','answered','Revenue, last month (2026-08-01 to 2026-08-31): 13,934','SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0
  AND orders.placed_on >= ''2026-08-01''
  AND orders.placed_on < ''2026-09-01''','Reads orders: One row for each purchase.
Keeps rows where orders.is_test = 0 AND orders.placed_on >= ''2026-08-01'' AND orders.placed_on < ''2026-09-01''.
Computes revenue as SUM(orders.total).','running the query','{"metrics":["revenue"],"dimensions":[],"conditions":[],"filters":[],"period":"last month","grain":"","compare":false,"order":"","limit":0}','finance_1','2026-09-17T09:49:32.520550+00:00','governed','["orders"]','[]',0,'write');
INSERT INTO "turns" VALUES(3,'C1','1789638567.000040','1789638567.000040','U1','Revenue where region is North, last month','answered','Revenue where region is North, last month (2026-08-01 to 2026-08-31): 6,411','SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0
  AND orders.region = ''North''
  AND orders.placed_on >= ''2026-08-01''
  AND orders.placed_on < ''2026-09-01''','Reads orders: One row for each purchase.
Keeps rows where orders.is_test = 0 AND orders.region = ''North'' AND orders.placed_on >= ''2026-08-01'' AND orders.placed_on < ''2026-09-01''.
Computes revenue as SUM(orders.total).','running the query','{"metrics":["revenue"],"dimensions":[],"conditions":[{"dimension":"orders.region","operator":"is","values":["North"]}],"filters":[],"period":"last month","grain":"","compare":false,"order":"","limit":0}','finance_1','2026-09-17T09:49:32.617354+00:00','governed','["orders"]','[]',0,'write');
INSERT INTO "turns" VALUES(4,'C1','1789638567.000060','1789638567.000060','U1','what went back to buyers','answered','Refunded: 1,291
Every reason counts.','SELECT sum(amount) AS refunded FROM refunds','Adds up every refund.','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:32.882961+00:00','generated','["refunds"]','["Every reason counts."]',1,'write');
INSERT INTO "turns" VALUES(5,'C1','1789638567.000076','1789638567.000076','U1','what did lateness cost us','answered','Cost: 1,291','SELECT sum(amount) AS cost FROM refunds','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:33.044753+00:00','generated','["refunds"]','[]',1,'write');
INSERT INTO "turns" VALUES(6,'C1','1789638567.000076','1789638573.086127','U1','what did lateness cost us
Your earlier answer to this was wrong: It counts broken goods too','answered','Cost: 868','SELECT sum(amount) AS cost FROM refunds WHERE reason <> ''broken''','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:33.228596+00:00','generated','["refunds"]','[]',1,'write');
INSERT INTO "turns" VALUES(7,'C1','1789638567.000108','1789638567.000108','U1','what is everything worth','clarify','This query would read about 250 GB, and I ask before one that reads over 100 GB. Narrow it, or have it run anyway.','SELECT sum(total) AS gross FROM orders','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:33.396937+00:00','generated','[]','[]',1,'write');
INSERT INTO "turns" VALUES(8,'C1','1789638567.000113','1789638567.000113','U1','Revenue, last month vs the previous period','answered','Revenue, last month vs the previous period (2026-08-01 to 2026-08-31, against 2026-07-01 to 2026-07-31): 13,934, against 9,510 (+46.5%)','WITH revenue_totals AS (
  SELECT
    SUM(orders.total) AS revenue
  FROM orders
  WHERE
    orders.is_test = 0
    AND orders.placed_on >= ''2026-08-01''
    AND orders.placed_on < ''2026-09-01''
), revenue_before_totals AS (
  SELECT
    SUM(orders.total) AS revenue
  FROM orders
  WHERE
    orders.is_test = 0
    AND orders.placed_on >= ''2026-07-01''
    AND orders.placed_on < ''2026-08-01''
)
SELECT
  COALESCE(revenue_totals.revenue, 0) AS revenue,
  COALESCE(revenue_before_totals.revenue, 0) AS revenue_before,
  COALESCE(revenue_totals.revenue, 0) - COALESCE(revenue_before_totals.revenue, 0) AS revenue_change,
  CAST((
    100 * (
      COALESCE(revenue_totals.revenue, 0) - COALESCE(revenue_before_totals.revenue, 0)
    )
  ) AS REAL) / NULLIF(ABS(COALESCE(revenue_before_totals.revenue, 0)), 0) AS revenue_change_percent
FROM revenue_totals
CROSS JOIN revenue_before_totals','Reads orders: One row for each purchase.
In revenue_before_totals: Keeps rows where orders.is_test = 0 AND orders.placed_on >= ''2026-07-01'' AND orders.placed_on < ''2026-08-01''.
In revenue_before_totals: Computes revenue as SUM(orders.total).
In revenue_totals: Keeps rows where orders.is_test = 0 AND orders.placed_on >= ''2026-08-01'' AND orders.placed_on < ''2026-09-01''.
In revenue_totals: Computes revenue as SUM(orders.total).','running the query','{"metrics":["revenue"],"dimensions":[],"conditions":[],"filters":[],"period":"last month","grain":"","compare":true,"order":"","limit":0}','finance_1','2026-09-17T09:49:33.504637+00:00','governed','["orders"]','[]',0,'write');
INSERT INTO "turns" VALUES(9,'C1','1789638567.000122','1789638567.000122','U1','what was the top ticket last month','answered','Top: 90,047','SELECT max(total) AS top FROM orders WHERE placed_on >= date(CURRENT_DATE, ''start of month'', ''-1 months'') AND placed_on < date(CURRENT_DATE, ''start of month'')','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:33.752088+00:00','generated','["orders"]','[]',1,'write');
INSERT INTO "turns" VALUES(10,'C1','1789638567.000131','1789638567.000131','U1','Revenue where region is South','answered','Revenue where region is South: 12,830','SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0 AND orders.region = ''South''','Reads orders: One row for each purchase.
Keeps rows where orders.is_test = 0 AND orders.region = ''South''.
Computes revenue as SUM(orders.total).','running the query','{"metrics":["revenue"],"dimensions":[],"conditions":[{"dimension":"orders.region","operator":"is","values":["South"]}],"filters":[],"period":"","grain":"","compare":false,"order":"","limit":0}','finance_1','2026-09-17T09:49:33.917013+00:00','governed','["orders"]','[]',0,'write');
INSERT INTO "turns" VALUES(11,'C1','1789638567.000140','1789638567.000140','U1','Revenue','answered','Revenue: 35,204','SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0','Reads orders: One row for each purchase.
Keeps rows where orders.is_test = 0.
Computes revenue as SUM(orders.total).','running the query','{"metrics":["revenue"],"dimensions":[],"conditions":[],"filters":[],"period":"","grain":"","compare":false,"order":"","limit":0}','finance_1','2026-09-17T09:49:34.146271+00:00','governed','["orders"]','[]',0,'write');
INSERT INTO "turns" VALUES(12,'C1','1789638567.000145','1789638567.000145','U1','what went back for breakage','answered','Breakage: 423','SELECT sum(amount) AS breakage FROM refunds WHERE reason = ''broken''','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:34.322893+00:00','generated','["refunds"]','[]',1,'write');
INSERT INTO "turns" VALUES(13,'C1','1789638567.000150','1789638567.000150','U1','what are the tests worth','clarify','This query would read about 250 GB, and I ask before one that reads over 100 GB. Narrow it, or have it run anyway.','SELECT sum(total) AS gross FROM orders WHERE is_test = 1','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:34.492098+00:00','generated','[]','[]',1,'write');
INSERT INTO "turns" VALUES(14,'C1','1789638567.000155','1789638567.000155','U1','refund spread','answered','Refunded by reason — broken: 423; late: 868','SELECT reason, sum(amount) AS refunded FROM refunds GROUP BY reason','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query
putting it in words
summary: 100 tokens in, 20 out, end_turn','','finance_1','2026-09-17T09:49:34.673370+00:00','generated','["refunds"]','[]',1,'write');
INSERT INTO "turns" VALUES(15,'C1','1789638567.000162','1789638567.000162','U1','what is the largest refund','answered','Largest: 557','SELECT max(amount) AS largest FROM refunds','Reads refunds.
Computes largest as MAX(amount).','running the query','','finance_1','2026-09-17T09:49:34.858939+00:00','verified','["refunds"]','[]',1,'write');
INSERT INTO "turns" VALUES(16,'C1','1789638567.000167','1789638567.000167','U1','what is the smallest refund','answered','Least: 423','SELECT min(amount) AS least FROM refunds WHERE reason = ''broken''','','reading the question
router: 100 tokens in, 20 out, end_turn
finding tables
writing SQL
writer: 100 tokens in, 20 out, end_turn
running the query','','finance_1','2026-09-17T09:49:35.033223+00:00','generated','["refunds"]','[]',1,'write');
INSERT INTO "turns" VALUES(17,'C1','1789638567.000172','1789638567.000172','U1','Revenue where region is North','answered','Revenue where region is North: 522,374','SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0 AND orders.region = ''North''','Reads orders: One row for each purchase.
Keeps rows where orders.is_test = 0 AND orders.region = ''North''.
Computes revenue as SUM(orders.total).','running the query','{"metrics":["revenue"],"dimensions":[],"conditions":[{"dimension":"orders.region","operator":"is","values":["North"]}],"filters":[],"period":"","grain":"","compare":false,"order":"","limit":0}','finance_1','2026-09-17T09:49:35.131345+00:00','governed','["orders"]','[]',0,'write');
INSERT INTO "turns" VALUES(18,'C1','1789638567.000175','1789638567.000175','U1','Revenue','answered','Revenue: 535,204','SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0','Reads orders: One row for each purchase.
Keeps rows where orders.is_test = 0.
Computes revenue as SUM(orders.total).','running the query','{"metrics":["revenue"],"dimensions":[],"conditions":[],"filters":[],"period":"","grain":"","compare":false,"order":"","limit":0}','finance_1','2026-09-17T09:49:35.199916+00:00','governed','["orders"]','[]',0,'write');
CREATE TABLE verified (
            id INTEGER PRIMARY KEY, sql TEXT NOT NULL, question TEXT NOT NULL, user TEXT NOT NULL,
            time TEXT NOT NULL, verified_by TEXT NOT NULL, request TEXT NOT NULL);
INSERT INTO "verified" VALUES(1,'SELECT
  SUM(orders.total) AS revenue
FROM orders
WHERE
  orders.is_test = 0
  AND orders.region = ''North''
  AND orders.placed_on >= ''2026-08-01''
  AND orders.placed_on < ''2026-09-01''','how did the home market do last month','support_1@example.com','2026-09-17T09:49:32.702063+00:00','Support One','{"metrics":["revenue"],"dimensions":[],"conditions":[{"dimension":"orders.region","operator":"is","values":["North"]}],"filters":[],"period":"last month","grain":"","compare":false,"order":"","limit":0}');
INSERT INTO "verified" VALUES(2,'SELECT sum(amount) AS cost FROM refunds WHERE reason = ''late''','what did lateness cost us','support_1@example.com','2026-09-17T09:49:33.269034+00:00','Support One','');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX queries_by_source ON queries (source);
CREATE INDEX verified_queries ON queries (verified_by) WHERE verified_by <> '';
CREATE INDEX inbox_by_state ON inbox (state);
CREATE INDEX inbox_by_thread ON inbox (channel, thread);
CREATE INDEX turns_by_thread ON turns (channel, thread);
CREATE INDEX audit_by_time ON audit (time);
CREATE INDEX statements_by_entry ON statements (entry);
CREATE TRIGGER definitions_insert AFTER INSERT ON definitions BEGIN UPDATE glossary_version SET number = number + 1; END;
CREATE TRIGGER jargon_insert AFTER INSERT ON jargon BEGIN UPDATE glossary_version SET number = number + 1; END;
CREATE TRIGGER jargon_delete AFTER DELETE ON jargon BEGIN UPDATE glossary_version SET number = number + 1; END;
CREATE TRIGGER sources_update AFTER UPDATE ON sources BEGIN UPDATE glossary_version SET number = number + 1; END;
CREATE INDEX turns_by_user ON turns (user);
CREATE INDEX turns_by_time ON turns (time);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',20);
INSERT INTO "sqlite_sequence" VALUES('schedules',3);
COMMIT;
