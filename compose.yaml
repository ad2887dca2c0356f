# POSTGRES_PASSWORD=$(openssl rand -hex 16) docker compose up. docs/platform/operations.md says more.
services:
  onplan:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 70s
    ports: ["127.0.0.1:8750:8750"]
    environment:
      DATABASE_URL: postgresql://onplan:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}@postgres/onplan
    volumes:
      - ./examples/company.yaml:/etc/onplan/onplan.yaml:ro
      - state:/state
    depends_on:
      postgres: {condition: service_healthy}
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: onplan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, onplan]
      interval: 2s
volumes:
  state:
  database:
