# Two replicas behind nginx. docs/operations.md says what to put in ./.env, ./config and ./tls.
name: appium-mcp-auth

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command:
    - serve
    - --gateway
    - --allow-argument-auth
    - --host=0.0.0.0
    - --trust-proxy=172.30.7.2
  env_file: .env
  environment:
    APPIUM_MCP_PUBLIC_URL: ${APPIUM_MCP_PUBLIC_URL:?Set it in .env to the URL that clients use}
    APPIUM_MCP_STORE: redis://redis:6379
    APPIUM_MCP_INVENTORY: /etc/appium-mcp-auth/inventory.toml
  volumes:
    # A folder and not the file: editors replace a file, and a mount would keep the old one.
    - ./config:/etc/appium-mcp-auth:ro
    - artifacts:/var/lib/appium-mcp-auth
  networks: [front, store]
  depends_on:
    redis:
      condition: service_healthy
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  init: true
  restart: unless-stopped
  # Calls in flight get 30 s, and then work in the background another 30.
  stop_grace_period: 70s

services:
  replica-1: *replica
  replica-2: *replica

  redis:
    image: redis:7-alpine
    # It holds the keys and the leases, so it must neither forget nor evict.
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: [redis:/data]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
    restart: unless-stopped

  nginx:
    image: nginx:stable-alpine
    ports: ["443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    networks:
      front:
        ipv4_address: 172.30.7.2
    depends_on:
      # nginx looks up the replicas' addresses when it starts.
      replica-1: {condition: service_healthy, restart: true}
      replica-2: {condition: service_healthy, restart: true}
    restart: unless-stopped

networks:
  front:
    ipam:
      config:
        - subnet: 172.30.7.0/24
          ip_range: 172.30.7.128/25
  store:
    internal: true

volumes:
  artifacts:
  redis:
