-- custom_aggregate.cc in SQL. Build the library first: cmake --build build --target examples
-- For batch mode, add -D execution.runtime-mode=batch
CREATE FUNCTION Average AS 'Average' USING LIBRARY 'build/libexample_functions.so';

CREATE TEMPORARY VIEW test (f0, f1) AS
SELECT CAST(f0 AS STRING), f1 FROM (VALUES ('aa', 1), ('aa', 2), ('aa', 3), ('bb', 2), ('bb', 3), ('bb', 4)) AS t (f0, f1);

SELECT f0, Average(f1) AS rbm FROM test GROUP BY f0;
