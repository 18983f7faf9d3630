"""The client behind `call` and `upload`. It imports little, since a script runs it often."""
