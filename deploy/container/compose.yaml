# docs/deployment.md says what goes into ./settings.
services:
  triagebot:
    build:
      context: ../..
      dockerfile: deploy/container/Containerfile
    restart: unless-stopped
    init: true
    stop_grace_period: 40s
    ports:
      - 127.0.0.1:8081:8081
    volumes:
      - ./settings:/etc/triagebot:ro
      - state:/var/lib/triagebot
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
      # The default profiles forbid the user namespaces and the new /proc that the sandbox is made of.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

volumes:
  state:
