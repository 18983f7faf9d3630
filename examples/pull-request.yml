# For .github/workflows/. It uploads a pull request's build, runs the flows on several phones, and
# links the results from the job's summary. The key's caller should be in your team: see docs/teams.md.
name: Pull request on phones

on: pull_request

permissions:
  contents: read

concurrency:
  group: phones-${{ github.ref }}
  cancel-in-progress: true

jobs:
  phones:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      APPIUM_MCP_URL: https://phones.example.com/sse
      APPIUM_MCP_TOKEN: ${{ secrets.LAB_KEY }}
      PACKAGE: git+https://git.example.com/YOUR-ORG/appium-mcp-auth@YOUR-TAG
      APP: app-debug.apk
      TAG: pr-${{ github.event.number }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "appium-mcp-auth[js] @ $PACKAGE"
      # Build $APP here.
      - name: Upload the build
        run: appium-mcp-auth upload "$APP" --tag "$TAG"
      - name: Run the flows
        # The lab has this file already, so it is not sent again.
        run: >-
          exec appium-mcp-auth run flows --app "$APP" --all-devices --retries 1
          --hold-on-failure 600 --label "$TAG job $GITHUB_RUN_ID"
      - name: Write the summary
        if: always()
        run: |
          run_id=$(appium-mcp-auth call appium_history view=runs label="$TAG job $GITHUB_RUN_ID" --field runs.0.runId)
          appium-mcp-auth call appium_history runId="$run_id" --json | jq --raw-output '
            .run.url as $run
            | "## [On phones: \(.run.outcome)](\($run))",
              "<table><tr><th>Flow</th><th>Phone</th><th>Verdict</th></tr>",
              (.tests[] | @html "<tr><td><a href=\"\($run)?test=\(.test | @uri)&amp;device=\(.lane | @uri)\">\(.test)</a></td><td>\(.device)</td><td>\(.verdict)</td></tr>"),
              "</table>"' >> "$GITHUB_STEP_SUMMARY"
