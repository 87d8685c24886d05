# `onceword serve` and PostgreSQL. docs/deployment.md has the commands that write .env and settings/.
name: onceword-serve

services:
  onceword:
    image: onceword:local
    pull_policy: never
    build: ../..
    entrypoint: [onceword]
    command: [serve, --migrate]
    # The owner of settings/, whose files nobody else can read.
    user: ${ONCEWORD_USER:?put your user and group id in .env}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 40s
    ports: ["127.0.0.1:8080:8080"]
    networks: [default, database]
    working_dir: /etc/onceword
    # Writable for `onceword init` and `onceword keys`.
    volumes: ["./settings:/etc/onceword"]
    environment:
      ONCEWORD__API__LISTEN: 0.0.0.0:8080
      ONCEWORD__API__OPERATOR_LISTEN: 0.0.0.0:9101
      # `onceword init` takes it as --database-url.
      ONCEWORD_INIT_DATABASE_URL: postgres://onceword:${POSTGRES_PASSWORD:?put a password in .env}@postgres/onceword?sslmode=disable
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      interval: 5s
      start_period: 2m
      # The image has no HTTP client. $0 is the operator port.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/$$0 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 &&
          read -r _ status _ <&3 && [ "$$status" = 200 ]
        - "9101"

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: onceword
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password in .env}
    networks: [database]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      interval: 2s
      start_period: 2m
      # Over TCP, which opens only once the database is made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, onceword]

networks:
  database: { internal: true }

volumes:
  postgres:
