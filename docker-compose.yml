# Driftseal on one host: docker compose up --build --detach
# Web app 8470, gateway 8471, Kafka 19092, Prometheus 9090 and Grafana 3000, all on loopback.
name: driftseal

x-settings: &settings
  DRIFTSEAL_KAFKA: kafka:9092
  DRIFTSEAL_DATABASE_FILE: /run/database/url
  DRIFTSEAL_STORE: /srv/evidence
  DRIFTSEAL_TRUST: /srv/trust/trust.json
  DRIFTSEAL_URL: http://127.0.0.1:8470
  DRIFTSEAL_METRICS_HOST: 0.0.0.0
  DRIFTSEAL_METRICS_PORT: 9464
  # For every container, so that `status` can tell when retention has stopped.
  DRIFTSEAL_RETAIN_ROWS: ${DRIFTSEAL_RETAIN_ROWS:-}
  DRIFTSEAL_RETAIN_WINDOWS: ${DRIFTSEAL_RETAIN_WINDOWS:-}
  DRIFTSEAL_RETAIN_HISTORY: ${DRIFTSEAL_RETAIN_HISTORY:-}
  DRIFTSEAL_RETAIN_EVERY: ${DRIFTSEAL_RETAIN_EVERY:-}

x-container: &container
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: *settings
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *container
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    init: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://localhost:9464/readyz')"]
    interval: 10s
    start_period: 1m

services:
  # Also the place for other commands: docker compose run --rm init status
  init:
    <<: *container
    command: [init]
    volumes: [/tmp, "keys:/var/lib/driftseal", "trust:/srv/trust", "evidence:/srv/evidence", "database:/run/database:ro"]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  assembler:
    <<: *service
    command: [serve, assembler]
    environment: &signing
      <<: *settings
      DRIFTSEAL_DATABASE_FILE: ""
    volumes: &signers [/tmp, "keys:/var/lib/driftseal:ro", "trust:/srv/trust:ro", "evidence:/srv/evidence"]

  evaluator:
    <<: *service
    command: [serve, evaluator]
    environment: *signing
    volumes: *signers

  # It deletes nothing until you make its key, with `docker compose run --rm init keys rotate retention`,
  # and put a period such as DRIFTSEAL_RETAIN_WINDOWS=90d in the file .env.
  retention:
    <<: *service
    command: [serve, retention]
    volumes: [/tmp, "keys:/var/lib/driftseal:ro", "trust:/srv/trust:ro", "evidence:/srv/evidence", "database:/run/database:ro"]

  # These two face the network, so they hold no private key and cannot change the evidence.
  findings:
    <<: *service
    command: [serve, findings]
    environment: {<<: *settings, DRIFTSEAL_HOST: 0.0.0.0, DRIFTSEAL_ROUTES: /run/routes.toml}
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - /tmp
      - trust:/srv/trust:ro
      - evidence:/srv/evidence:ro
      - database:/run/database:ro
      - ./deploy/routes.toml:/run/routes.toml:ro

  gateway:
    <<: *service
    command: [serve, gateway]
    environment: {<<: *settings, DRIFTSEAL_GATEWAY_HOST: 0.0.0.0}
    ports: ["127.0.0.1:8471:8471"]
    volumes: [/tmp, "trust:/srv/trust:ro", "evidence:/srv/evidence:ro", "database:/run/database:ro"]

  secrets:
    image: postgres:17
    entrypoint: [sh, /make-secrets.sh, /run/database, /run/grafana]
    network_mode: none
    volumes: ["./deploy/make-secrets.sh:/make-secrets.sh:ro", "database:/run/database", "grafana-password:/run/grafana"]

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
      POSTGRES_PASSWORD_FILE: /run/database/password
    volumes: ["postgres:/var/lib/postgresql/data", "database:/run/database:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, driftseal]
      interval: 5s
      retries: 12
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/grafana/password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/driftseal.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-password:/run/grafana:ro
      - grafana:/var/lib/grafana
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 1m
    restart: unless-stopped

volumes:
  keys:
  trust:
  evidence:
  database:  # its password and URL
  grafana-password:
  kafka:
  postgres:
  prometheus:
  grafana:
