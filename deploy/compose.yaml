# One machine, with its data in a volume: docker compose -f deploy/compose.yaml up
name: tabyard
services:
  tabyard:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: tabyard
    restart: unless-stopped
    # Put a proxy with TLS in front before you open this to a network.
    ports: ["127.0.0.1:7420:7420"]
    env_file:
      - { path: .env, required: false }
    volumes:
      - data:/data
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # Docker's default profiles forbid the namespaces and mounts that confine each browser.
      - seccomp=./chart/seccomp.json
      # On Ubuntu 24.04 and later, load apparmor.profile on the host and set APPARMOR_PROFILE=tabyard in .env.
      - apparmor=${APPARMOR_PROFILE:-unconfined}
    # The server hibernates its sessions as it stops.
    stop_grace_period: 5m
    healthcheck:
      test: [CMD, python, -ISc, "import urllib.request as r; r.urlopen('http://127.0.0.1:7420/healthz')"]
      start_period: 1m
volumes:
  data:
