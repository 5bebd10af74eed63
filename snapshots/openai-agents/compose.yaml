# A session store for development, reachable from this machine only: docker compose up -d
services:
  redis:
    image: redis:7
    # Sessions are durable only with the log flushed at each write, and eviction off.
    command: redis-server --requirepass agent --appendonly yes --appendfsync always --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: agent
    ports:
      - "127.0.0.1:6379:6379"
    volumes:
      - sessions:/data
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 2s
      retries: 30

volumes:
  sessions:
