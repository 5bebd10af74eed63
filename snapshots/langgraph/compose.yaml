# A session store for development, reachable from this machine only: docker compose up -d
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: agent
      POSTGRES_PASSWORD: agent
    ports:
      - "127.0.0.1:5432:5432"
    volumes:
      - sessions:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "agent"]
      interval: 2s
      retries: 30

volumes:
  sessions:
