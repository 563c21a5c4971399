# There are no default passwords: docs/guides/operations.md shows how to make them.

x-afterword: &afterword
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true

x-after-migration: &after-migration
  <<: *afterword
  restart: unless-stopped
  volumes:
    - home:/home/afterword
  depends_on:
    migrate:
      condition: service_completed_successfully

x-store: &store
  AFTERWORD_STORE: postgresql://afterword_app@postgres:5432/afterword
  PGPASSWORD: ${APP_PASSWORD:?set it in deploy/.env}

x-worker: &worker
  <<: *after-migration
  environment:
    <<: *store
    AFTERWORD_BROKER: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?set it in deploy/.env}
      APP_PASSWORD: ${APP_PASSWORD:?set it in deploy/.env}
    volumes:
      - ledger:/var/lib/postgresql/data
      - ./roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    healthcheck:
      # Over TCP, because the image's first, temporary server listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60

  # It holds nothing that matters, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in deploy/.env}"]

  # The only service with the owner's password. `docker compose run --rm migrate afterword keys ...` uses it too.
  migrate:
    <<: *afterword
    command: [afterword, migrate, --grant, afterword_app]
    volumes:
      - home:/home/afterword
    environment:
      AFTERWORD_STORE: postgresql://afterword_owner@postgres:5432/afterword
      PGPASSWORD: ${OWNER_PASSWORD:?set it in deploy/.env}
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *after-migration
    command: [afterword, serve]
    stop_grace_period: 25s  # for requests in flight to finish
    environment:
      <<: *store
      AFTERWORD_HOST: 0.0.0.0
    ports:
      - 127.0.0.1:8765:8765
    healthcheck:
      test: [CMD, python, -c, "import httpx2; httpx2.get('http://127.0.0.1:8765/ready').raise_for_status()"]
      interval: 10s
      start_period: 30s

  # Add more with `--scale worker=N`.
  worker:
    <<: *worker
    command: [afterword, worker]

  # The one worker that also keeps the schedule.
  beat:
    <<: *worker
    command: [afterword, worker, --beat, --concurrency, "1"]

volumes:
  ledger:
  home:
