from appium_mcp.cli import main

main()
