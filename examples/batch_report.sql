-- Batch mode gives only the final rows, here of a million generated ones.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE clicks (page INT, visitor BIGINT) WITH (
  'connector' = 'datagen',
  'number-of-rows' = '1000000',
  'rows-per-second' = '100000000',
  'fields.page.min' = '1', 'fields.page.max' = '20',
  'fields.visitor.min' = '1', 'fields.visitor.max' = '50000');

SELECT page, COUNT(*) AS clicks, COUNT(DISTINCT visitor) AS visitors
FROM clicks
GROUP BY page
ORDER BY clicks DESC
LIMIT 5;
