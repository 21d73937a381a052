-- socket_scores.cc in SQL. Start `nc -l 9999`, and type lines such as ann,f,math,90.5
-- Build the library first: cmake --build build --target examples
CREATE FUNCTION ParseStudentInfo AS 'ParseStudentInfo' USING LIBRARY 'build/libexample_functions.so';

CREATE TABLE lines (line STRING) WITH (
  'connector' = 'socket',
  'hostname' = '127.0.0.1',
  'port' = '9999',
  'byte-delimiter' = '10',
  'format' = 'raw'
);

CREATE VIEW studentInfo AS SELECT name, sex, course, score FROM lines, LATERAL TABLE(ParseStudentInfo(line));

select name, sum(score) as sum_total_score from studentInfo group by name;
