# Driftseal on one host. Set POSTGRES_PASSWORD in .env, then: docker compose up --build
name: driftseal

x-driftseal: &driftseal
  build: {context: ., dockerfile: deploy/Dockerfile}
  image: driftseal
  environment:
    DRIFTSEAL_KAFKA: kafka:9092
    DRIFTSEAL_DATABASE: postgresql://driftseal:${POSTGRES_PASSWORD:?set it in .env}@postgres/driftseal
  volumes: [home:/var/lib/driftseal]
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.2.1
    ports: ["127.0.0.1:19092:19092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 10s
      retries: 12
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: driftseal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, driftseal]
      interval: 5s
      retries: 12
    restart: unless-stopped

  init:
    <<: *driftseal
    command: [init]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  assembler: {<<: *driftseal, command: [serve, assembler]}
  evaluator: {<<: *driftseal, command: [serve, evaluator]}
  findings: {<<: *driftseal, command: [serve, findings]}

volumes:
  home:
  kafka:
  postgres:
