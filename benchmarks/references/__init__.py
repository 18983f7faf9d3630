"""What the server is measured against, and on. Each runs as a process."""
