# Apache Kafka and one job, for trying things out: docker compose up --build
# From the host, Kafka is at 127.0.0.1:9092 and the status page at http://127.0.0.1:9464/.
name: etastream

services:
  kafka:
    image: apache/kafka:4.1.2
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      # Clients reconnect to the advertised address, so the host and the containers each need their own.
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka-data:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      retries: 12

  pipeline:
    build: .
    command: [run, -c, /etc/etastream/config.yaml]
    depends_on:
      kafka:
        condition: service_healthy
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      - ./configs/compose.yaml:/etc/etastream/config.yaml:ro
    read_only: true
    cap_drop: [ALL]
    restart: on-failure
    # On SIGTERM the job drains and saves its state.
    stop_grace_period: 30s

volumes:
  kafka-data:
