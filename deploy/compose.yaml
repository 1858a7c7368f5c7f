# Headroom on one host, with PostgreSQL and Redis. docs/install.md has the commands.
name: headroom

x-headroom: &headroom
  image: headroom
  pull_policy: never
  restart: unless-stopped
  user: ${HEADROOM_UID:?set it to the user id that can read the kubeconfig}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  secrets: [kubeconfig]
  environment:
    HEADROOM_KUBECONFIG: /run/secrets/kubeconfig
    HEADROOM_CONTEXT: ${HEADROOM_CONTEXT:-}
    HEADROOM_ALLOW: ${HEADROOM_ALLOW:-}
    HEADROOM_SECRET_KEY: ${HEADROOM_SECRET_KEY:?set it to 50 or more random characters}
    HEADROOM_DATABASE_URL: postgres://headroom:${POSTGRES_PASSWORD:?set it to random letters and digits}@postgres:5432/headroom
    HEADROOM_REDIS_URL: redis://redis:6379/0
    HEADROOM_HOST: 0.0.0.0
    HEADROOM_ALLOWED_HOSTS: localhost,127.0.0.1
    HEADROOM_PLAIN_HTTP: "true" # Its port is published on loopback alone.
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  migrate:
    <<: *headroom
    build: ..
    pull_policy: build
    command: [manage, migrate, --noinput, --wait]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *headroom
    command: [web]
    ports: ["127.0.0.1:8000:8000"]
  watch:
    <<: *headroom
    command: [watch]
  worker:
    <<: *headroom
    command: [worker]
  beat:
    <<: *headroom
    command: [beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: headroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=headroom]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
  redis:
    image: valkey/valkey:8
    restart: unless-stopped
    command: [--save, ""]

secrets:
  kubeconfig:
    file: ${HEADROOM_KUBECONFIG:?set it to a kubeconfig that holds its own credentials}

volumes:
  postgres:
