-- A job with every kind of operator state, from sources that are the same on any machine.
SET 'table.local-time-zone' = 'UTC';
SET 'parallelism.default' = '2';

CREATE TABLE events (
  n INT, k AS n % 7, v AS n * 37 % 101, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'datagen', 'rows-per-second' = '100', 'scan.parallelism' = '1',
      'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '200');

CREATE VIEW totals AS
SELECT k, COUNT(DISTINCT v % 10) AS kinds, SUM(CAST(v AS DECIMAL(9, 2))) AS total, AVG(v) AS mean, MAX(CAST(v AS STRING)) AS top
FROM events GROUP BY k;

CREATE VIEW latest AS
SELECT k, v, ts FROM events QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1;

CREATE TABLE shown (line STRING) WITH ('connector' = 'print');

INSERT INTO shown
SELECT 'aggregate ' || CAST(ROW(k, kinds, total, mean, top) AS STRING) FROM totals
UNION ALL SELECT 'over retractions ' || CAST(ROW(k % 2, MIN(total), COUNT(DISTINCT mean)) AS STRING) FROM totals GROUP BY k % 2
UNION ALL SELECT 'join ' || CAST(ROW(a.n, b.n) AS STRING) FROM events a JOIN events b ON a.v = b.v AND a.n < b.n WHERE a.k = 0
UNION ALL SELECT 'outer join ' || CAST(ROW(t.k, e.n) AS STRING) FROM totals t LEFT JOIN events e ON t.mean = e.v AND t.k = e.k
UNION ALL SELECT 'top ' || CAST(ROW(k, total) AS STRING) FROM (SELECT k, total FROM totals ORDER BY total DESC, k LIMIT 3)
UNION ALL SELECT 'latest ' || CAST(ROW(k, v) AS STRING) FROM latest
UNION ALL SELECT 'hop ' || CAST(ROW(window_end, SUM(v), COUNT(DISTINCT k)) AS STRING)
  FROM HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '3' MINUTE) GROUP BY window_start, window_end
UNION ALL SELECT 'session ' || CAST(ROW(k, window_start, COUNT(*)) AS STRING)
  FROM SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY k, window_start, window_end
UNION ALL SELECT 'window top ' || CAST(ROW(window_end, n) AS STRING) FROM (
  SELECT window_end, n FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '5' MINUTE)
  QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v DESC, n) <= 2)
UNION ALL SELECT 'interval join ' || CAST(ROW(a.n, b.n) AS STRING) FROM events a LEFT JOIN events b
  ON a.v = b.v AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '2' MINUTE WHERE a.k = 1
UNION ALL SELECT 'temporal join ' || CAST(ROW(e.n, l.v) AS STRING)
  FROM events e JOIN latest FOR SYSTEM_TIME AS OF e.ts AS l ON e.v % 7 = l.k WHERE e.k = 2
UNION ALL SELECT 'over ' || CAST(ROW(n, SUM(v) OVER (ORDER BY ts RANGE INTERVAL '1' MINUTE PRECEDING)) AS STRING) FROM events WHERE k = 3
UNION ALL SELECT 'running ' || CAST(ROW(k, SUM(total) OVER (ORDER BY k)) AS STRING) FROM totals
UNION ALL SELECT 'match ' || CAST(ROW(k, first_n, steps) AS STRING) FROM events MATCH_RECOGNIZE (
  PARTITION BY k ORDER BY ts MEASURES A.n AS first_n, COUNT(B.n) AS steps
  PATTERN (A B+ C) WITHIN INTERVAL '4' MINUTE DEFINE A AS n < 8, B AS n < 190);
