# Three replicas on one PostgreSQL. It needs tokens/tokens.yaml and a password: see docs/reference/scaling.md.
# Containers on its network connect to likewise:50051, which names all three.
services:
  likewise:
    build: ..
    deploy: {replicas: 3}
    environment:
      LIKEWISE_STORE: postgresql://likewise@database/likewise
      PGPASSWORD: ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD}
      LIKEWISE_TOKENS: /tokens/tokens.yaml
    ports: ["127.0.0.1:50051-50053:50051", "127.0.0.1:8080-8082:8080"]
    volumes: ["models:/cache", "./tokens:/tokens:ro"]
    tmpfs: [/tmp] # for uploads, and backups on their way out
    depends_on:
      database: {condition: service_healthy}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: likewise
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, likewise]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    extends: {file: compose.yaml, service: prometheus}

  grafana:
    extends: {file: compose.yaml, service: grafana}

volumes:
  database:
  metrics:
  models:
