-- Two queries that were planned as cross products. The tables count in opposite directions, so that most pairs have one
-- row from before a savepoint in mid-job, and one from after it.
SET 'parallelism.default' = '1';
CREATE TABLE tickets (id INT) WITH (
  'connector' = 'datagen', 'rows-per-second' = '20', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '60');
CREATE TABLE scans (n INT, ticket AS 61 - n) WITH (
  'connector' = 'datagen', 'rows-per-second' = '20', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '60');
CREATE TABLE shown (name STRING, pairs BIGINT) WITH ('connector' = 'print');

INSERT INTO shown
SELECT 'or', COUNT(*) FROM tickets JOIN scans ON (id = ticket AND MOD(id, 2) = 0) OR (id = ticket AND n <= 10)
UNION ALL
SELECT 'subquery', COUNT(*) FROM tickets t, scans s
WHERE t.id = s.ticket AND (SELECT COUNT(*) FROM tickets x WHERE x.id = 3 * t.id) = 0;
