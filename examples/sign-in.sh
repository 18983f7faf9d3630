#!/bin/sh
# Upload an app, take a phone, sign in, save a screenshot, and give the phone back.
#
#   export APPIUM_MCP_URL=http://127.0.0.1:8080/sse APPIUM_MCP_TOKEN=ak_...
#   APP_PASSWORD=... examples/sign-in.sh shop.apk [android|ios]
#
# The selectors are those of the simulated phone's app, which takes any password. To try it,
# run `appium-mcp-auth up --simulated`, and give build:com.example.demo in place of the file.
set -eu

file=${1:?Give the path of an .apk or an .ipa, or build:APP_ID@TAG}
platform=${2:-android}
: "${APP_PASSWORD:?Set APP_PASSWORD}"

call() { appium-mcp-auth call "$@"; }

case $file in
  build:*) app=$file ;;
  *) app=$(appium-mcp-auth upload "$file") ;;
esac

APPIUM_MCP_SESSION=$(call appium_session_management action=create \
  platform="$platform" app="$app" waitSeconds=300 --field sessionId)
export APPIUM_MCP_SESSION
trap 'call appium_session_management action=delete' EXIT
trap 'exit 130' INT TERM

call appium_set_value strategy="accessibility id" selector=username text=ci-bot
call appium_set_value strategy="accessibility id" selector=password --from-env text=APP_PASSWORD
call appium_gesture action=tap strategy="accessibility id" selector=sign-in
call appium_wait strategy="accessibility id" selector=greeting
call appium_screenshot --output signed-in.png
