# From the repository's root: docker build -f deploy/Dockerfile -t appium-mcp-auth .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/appium-mcp-auth \
    && /opt/appium-mcp-auth/bin/pip install --no-cache-dir --constraint constraints.txt ".[redis,otel]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/appium-mcp-auth /opt/appium-mcp-auth
RUN useradd --uid 10001 --user-group --no-create-home --no-log-init appium-mcp \
    && install -d -o appium-mcp -g appium-mcp -m 700 /var/lib/appium-mcp-auth
ENV PATH=/opt/appium-mcp-auth/bin:$PATH \
    APPIUM_MCP_HOME=/var/lib/appium-mcp-auth
USER 10001:10001
VOLUME /var/lib/appium-mcp-auth
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080, 4); c.request('GET', '/ready'); assert c.getresponse().status == 200"]
ENTRYPOINT ["appium-mcp-auth"]
CMD ["serve", "--gateway", "--allow-argument-auth", "--host=0.0.0.0"]
