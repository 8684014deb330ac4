# Likewise with Prometheus and Grafana. It needs tokens/tokens.yaml: see docs/guides/production.md.
services:
  likewise:
    build: ..
    environment:
      LIKEWISE_TOKENS: /tokens/tokens.yaml
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    # The tokens' folder, since a mount of the file would not see an editor replace it.
    volumes: ["cases:/data", "models:/cache", "./tokens:/tokens:ro"]
    tmpfs: [/tmp] # for uploads
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - metrics:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/likewise.json:/var/lib/dashboards/likewise.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  cases:
  metrics:
  models:
