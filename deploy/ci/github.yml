# For .github/workflows/. The job signs in with its own identity token: see docs/oauth.md.
name: Phone test

on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

jobs:
  phone:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      APPIUM_MCP_URL: https://phones.example.com/sse
      AUDIENCE: https://phones.example.com
      PACKAGE: git+https://git.example.com/YOUR-ORG/appium-mcp-auth@YOUR-TAG
      APP: app-debug.apk
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$PACKAGE"
      # Build $APP here.
      - name: Drive a phone
        shell: bash
        run: |
          # A token lasts only minutes, so each command gets a new one.
          lab() {
            APPIUM_MCP_TOKEN=$(curl --silent --show-error --fail \
              --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
              "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=$AUDIENCE" | jq --raw-output .value) \
              appium-mcp-auth "$@"
          }
          app=$(lab upload "$APP")
          APPIUM_MCP_SESSION=$(lab call appium_session_management action=create \
            platform=android app="$app" waitSeconds=900 label="run $GITHUB_RUN_ID" \
            --field sessionId)
          export APPIUM_MCP_SESSION
          trap 'lab call appium_session_management action=delete' EXIT

          # Your steps go here.
          lab call appium_snapshot
          lab call appium_screenshot --output screen.png
      - uses: actions/upload-artifact@v4
        with:
          name: screen
          path: screen.png
