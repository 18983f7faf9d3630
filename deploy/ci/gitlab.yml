# For .gitlab-ci.yml. The job signs in with its own identity token: see docs/ci.md.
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
    - pip install "appium-mcp-auth[js] @ $PACKAGE"
  script:
    - >-
      appium-mcp-auth run flows --app "$APP" --shards 4 --retries 1 --label "job $CI_JOB_ID"
      --junit report/junit.xml --report report
  artifacts:
    when: always
    paths: [report]
    reports:
      junit: report/junit.xml
