apiVersion: v2
name: millrace
description: A streaming SQL engine that runs Apache Flink SQL on Kafka
version: 0.2.0
appVersion: 0.2.0
