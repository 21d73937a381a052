-- One key whose values are each longer than a page: leaders with an index, a frame, a match, sessions and accumulators.
SET 'table.local-time-zone' = 'UTC';
SET 'parallelism.default' = '1';
CREATE TABLE events (n INT, v AS n * 37 % 1009, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000', 'scan.parallelism' = '1',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3000');
CREATE TABLE scattered (n INT, ts AS TO_TIMESTAMP_LTZ(n * 37 % 1009, 0), WATERMARK FOR ts AS ts - INTERVAL '1' DAY) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000', 'scan.parallelism' = '1',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3000');
CREATE TABLE shown (name STRING, n BIGINT) WITH ('connector' = 'print');
CREATE VIEW counts AS SELECT v, COUNT(*) AS c, MAX(n) AS newest FROM events GROUP BY v;

CREATE VIEW figures (name, n) AS
SELECT 'top', v FROM (SELECT * FROM events ORDER BY v, n LIMIT 700)
UNION ALL SELECT 'ties', v + newest FROM (SELECT * FROM counts QUALIFY RANK() OVER (ORDER BY c / 10) = 1)
UNION ALL SELECT 'frame', FIRST_VALUE(v) OVER (ORDER BY ts ROWS 1500 PRECEDING) FROM events
UNION ALL SELECT 'running', MAX(v) OVER (ORDER BY n) FROM events WHERE v < 300
UNION ALL SELECT 'ends', LAST_VALUE(v * 10000 + newest) + CAST(PERCENTILE(newest, 0.5) AS INT) FROM counts
UNION ALL SELECT 'collected', CARDINALITY(COLLECT(v)) FROM events
UNION ALL SELECT 'sessions', COUNT(*) * COUNT(*)
  FROM SESSION(TABLE scattered, DESCRIPTOR(ts), INTERVAL '0.5' SECOND) GROUP BY window_start, window_end
UNION ALL SELECT 'match', total FROM events MATCH_RECOGNIZE (ORDER BY ts MEASURES SUM(B.v) AS total
  PATTERN (A B+ C) DEFINE A AS n = 1, B AS COUNT(B.n) < 2990);

INSERT INTO shown SELECT name, SUM(CAST(n AS BIGINT)) FROM figures GROUP BY name;
