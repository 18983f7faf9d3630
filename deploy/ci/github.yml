# For .github/workflows/. The job signs in with its own identity token: see docs/ci.md.
name: Phone test

on:
  push:
    branches: [main]
  schedule:
    - cron: "0 2 * * *"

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
      - run: pipx install "appium-mcp-auth[js] @ $PACKAGE"
      # Build $APP here.
      - name: Run the flows
        env:
          # A token lasts only minutes, so the run exchanges it for one that lasts the job.
          NEW_TOKEN: >-
            curl --silent --show-error --fail
            --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN"
            "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=$AUDIENCE" | jq --raw-output .value
        # With exec, a cancelled job's signal reaches the run, which gives its phones back.
        run: >-
          exec appium-mcp-auth run flows --app "$APP" --all-devices --retries 1
          --token-command "$NEW_TOKEN" --label "run $GITHUB_RUN_ID"
          --junit report/junit.xml --report report
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report
