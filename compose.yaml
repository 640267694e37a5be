# The whole stack on one machine: see docs/server.md. This file has not been run under Docker.
name: pupil-annotator

x-annotator: &annotator
  build: .
  init: true
  environment:
    ANNOTATOR_DATABASE_URL: postgresql://annotator:${POSTGRES_PASSWORD:?see docs/server.md}@postgres/annotator
    ANNOTATOR_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/server.md}@redis:6379/0
  volumes:
    - workspace:/workspace

x-service: &service
  <<: *annotator
  restart: unless-stopped
  stop_grace_period: 20s # for a worker to hand its jobs back
  depends_on:
    setup: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: annotator
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/server.md}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image sets a new database up, it answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, annotator]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    # It carries only the ids of jobs, whose record is in the database, so it keeps nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/server.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/server.md}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 20

  # Makes the workspace, or migrates the one that is there.
  setup:
    <<: *annotator
    command: annotator init /workspace
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *service
    command: annotator serve --no-worker --host 0.0.0.0 --port 8642 --allow-host localhost --public-url=${PUBLIC_URL:-}
    ports:
      - 127.0.0.1:8642:8642
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8642/health')"]
      interval: 30s

  predict:
    <<: *service
    command: annotator worker --queue predict --queue other

  train:
    <<: *service
    command: annotator worker --queue train

volumes:
  database:
  workspace:
