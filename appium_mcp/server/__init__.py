"""Putting a process together: the server's parts, its routes, its sockets and its lifetime."""
