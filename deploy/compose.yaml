# Kafka, a job manager and two task managers on one machine: docker compose -f deploy/compose.yaml up
name: millrace

x-millrace: &millrace
  image: millrace:0.2.0
  restart: unless-stopped
  volumes:
    - checkpoints:/var/lib/millrace

services:
  kafka:
    image: apache/kafka:4.2.1
    restart: unless-stopped
    # Scripts name kafka:19092, and programs on this machine localhost:9092.
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data

  jobmanager:
    <<: *millrace
    build: {context: .., dockerfile: deploy/Dockerfile}
    # It asks for no token, so its port is published on loopback only.
    command:
      - jobmanager
      - --bind=0.0.0.0
      - --data-dir=/var/lib/millrace/shared
      - -Dmillrace.security.allow-anonymous=true
      - -Dmillrace.security.allowed-hosts=jobmanager
    ports:
      - 127.0.0.1:8081:8081
    healthcheck:
      test: [CMD, millrace, jobs, list]
      interval: 5s
    mem_limit: 1g

  taskmanager:
    <<: *millrace
    pull_policy: never
    command:
      - taskmanager
      - --jobmanager=jobmanager:6123
      - --bind=0.0.0.0
      - --slots=2
      - --data-dir=/var/tmp/millrace
      - -Dmillrace.security.allow-anonymous=true
    depends_on:
      jobmanager: {condition: service_healthy}
    deploy: {replicas: 2}
    # Millrace takes its memory budget from the limit.
    mem_limit: 2g
    stop_grace_period: 30s

volumes:
  checkpoints:
  kafka:
