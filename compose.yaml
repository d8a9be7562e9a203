# Two replicas on one PostgreSQL gallery. This file has not been run; see docs/server.md.
x-replica: &replica
  build: .
  environment:
    REID_API_KEY: ${REID_API_KEY:?set it to a long random secret}
    REID_GALLERY: postgresql://reid@database/reid
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to another secret}
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 130s # the server takes up to 120 s to finish what it has accepted
  cap_drop: [ALL]

services:
  first:
    <<: *replica
    ports: ["127.0.0.1:8000:8000"]
  second:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]
  database:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: reid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to another secret}
    volumes: ["gallery:/var/lib/postgresql/data"]
    shm_size: 1gb # building the search index shares memory between workers
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "reid"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  gallery:
