-- Totals that were not kept while they had no rows: one has rows from the start, one only after a savepoint in mid-job,
-- and one never.
SET 'parallelism.default' = '1';
SET 'table.exec.state.ttl' = '36500 d';
CREATE TABLE bids (id INT, item AS MOD(id, 4)) WITH (
  'connector' = 'datagen', 'rows-per-second' = '20', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '60');
CREATE TABLE shown (name STRING, n BIGINT) WITH ('connector' = 'print');
CREATE VIEW counts AS
SELECT 'early' AS name, item, COUNT(*) AS n FROM bids GROUP BY ROLLUP (item) HAVING item IS NULL OR item > 1
UNION ALL SELECT 'late', item, COUNT(*) FROM bids WHERE id > 56 GROUP BY ROLLUP (item)
UNION ALL SELECT 'never', item, COUNT(*) FROM bids WHERE id > 60 GROUP BY ROLLUP (item);

-- A thousand for each row, and its count.
INSERT INTO shown SELECT name, SUM(1000 + n) FROM counts GROUP BY name;
