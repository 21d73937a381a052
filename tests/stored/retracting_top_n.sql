-- The 41st bid is the earliest, and displaces a leader. The Top-N was planned below a LIMIT that takes only inserts.
SET 'parallelism.default' = '1';
CREATE TABLE bids (id INT, item AS MOD(id, 2), ts AS TO_TIMESTAMP_LTZ(CASE WHEN id > 40 THEN 0 ELSE id END, 3),
  WATERMARK FOR ts AS ts - INTERVAL '1' HOUR) WITH (
  'connector' = 'datagen', 'rows-per-second' = '20', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '60');
CREATE TABLE shown (id INT) WITH ('connector' = 'print');
CREATE VIEW ranked AS SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts) AS r FROM bids;

INSERT INTO shown SELECT id FROM (SELECT * FROM ranked WHERE item > 0) WHERE r <= 2 LIMIT 3;
