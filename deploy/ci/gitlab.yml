# For .gitlab-ci.yml. The job signs in with its own identity token: see docs/oauth.md.
phone:
  image: python:3.11
  timeout: 30 minutes
  id_tokens:
    APPIUM_MCP_TOKEN:
      aud: https://phones.example.com
  variables:
    APPIUM_MCP_URL: https://phones.example.com/sse
    PACKAGE: git+https://git.example.com/YOUR-ORG/appium-mcp-auth@YOUR-TAG
    APP: app-debug.apk # An artifact of an earlier job.
  before_script:
    - pip install "$PACKAGE"
  script:
    - app=$(appium-mcp-auth upload "$APP")
    - >-
      appium-mcp-auth call appium_session_management action=create
      platform=android app="$app" waitSeconds=900 label="job $CI_JOB_ID"
      --field sessionId > session-id
    - export APPIUM_MCP_SESSION="$(cat session-id)"
    # Your steps go here.
    - appium-mcp-auth call appium_snapshot
    - appium-mcp-auth call appium_screenshot --output screen.png
  # This runs after a failure or a cancellation too, in a shell of its own.
  after_script:
    - >-
      test ! -s session-id ||
      appium-mcp-auth call appium_session_management action=delete sessionId="$(cat session-id)"
  artifacts:
    paths: [screen.png]
