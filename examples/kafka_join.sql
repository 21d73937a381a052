-- kafka_join.cc in SQL. It needs a broker with the topics `user` and `contact`.
SET 'execution.checkpointing.interval' = '500 ms';

CREATE TABLE user (id INT, name STRING, age INT) WITH (
  'connector' = 'kafka',
  'topic' = 'user',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'properties.group.id' = 'kafka-join',
  'scan.startup.mode' = 'latest-offset',
  'format' = 'avro'
);

CREATE TABLE contact (id INT, address STRING, phone STRING) WITH (
  'connector' = 'kafka',
  'topic' = 'contact',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'properties.group.id' = 'kafka-join',
  'scan.startup.mode' = 'latest-offset',
  'format' = 'csv'
);

SELECT u.id, u.name, c.address, c.phone FROM user AS u JOIN contact AS c ON u.id = c.id;
