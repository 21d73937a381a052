-- The filter on the rank is not in the query around it, and was planned as a Top-N below each of these operators.
SET 'parallelism.default' = '1';
CREATE TABLE bids (id INT, item AS MOD(id, 20), ts AS TO_TIMESTAMP_LTZ(id * 1000, 3), WATERMARK FOR ts AS ts) WITH (
  'connector' = 'datagen', 'rows-per-second' = '20', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '60');
CREATE TABLE shown (name STRING, n BIGINT) WITH ('connector' = 'print');
CREATE VIEW ranked AS SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts) AS r FROM bids;
CREATE VIEW firsts AS SELECT *, PROCTIME() AS pt FROM (SELECT * FROM ranked WHERE item > 0) WHERE r <= 2;
CREATE VIEW pairs AS SELECT a.item, a.ts FROM firsts a JOIN bids b
  ON a.item = b.item AND a.ts BETWEEN b.ts AND b.ts + INTERVAL '1' SECOND;

INSERT INTO shown
SELECT 'limit', COUNT(*) FROM (SELECT item FROM firsts LIMIT 35)
UNION ALL
SELECT 'window', SUM(n) FROM (SELECT COUNT(*) AS n FROM firsts GROUP BY TUMBLE(pt, INTERVAL '1' SECOND))
UNION ALL
SELECT 'join', SUM(n) FROM (SELECT COUNT(*) AS n FROM pairs GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE));
