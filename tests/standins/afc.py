"""Apple's file conduit, over a dictionary of paths."""

import io
import struct

HEADER = struct.Struct("<8s4Q")
STATUS, DATA, LIST, INFO, OPEN, OPENED, READ, WRITE = 1, 2, 3, 10, 13, 14, 15, 16
REMOVE_WITH_CONTENTS = 0x22
READ_ONLY, NOT_FOUND = 1, 8


async def serve_files(files, root, reader, writer):
    handles = []

    def path_of(data):
        return f"{root}/{data.decode().strip(chr(0)).lstrip('/')}"

    def reply(operation, number=None, content=b""):
        head = b"" if number is None else struct.pack("<Q", number)
        size = HEADER.size + len(head)
        writer.write(
            HEADER.pack(magic, size + len(content), size, packet, operation) + head + content
        )

    while True:
        magic, length, _, packet, operation = HEADER.unpack(await reader.readexactly(HEADER.size))
        data = await reader.readexactly(length - HEADER.size)
        first = int.from_bytes(data[:8], "little")
        if operation == OPEN and (first != READ_ONLY or path_of(data[8:]) in files):
            path = path_of(data[8:])
            if first != READ_ONLY:
                files[path] = b""
            handles.append((path, io.BytesIO(files[path])))
            reply(OPENED, len(handles) - 1)
        elif operation == INFO and path_of(data) in files:
            reply(
                DATA, content=f"st_size\0{len(files[path_of(data)])}\0st_ifmt\0S_IFREG\0".encode()
            )
        elif operation == REMOVE_WITH_CONTENTS:
            doomed = [each for each in files if f"{each}/".startswith(f"{path_of(data)}/")]
            for path in doomed:
                del files[path]
            reply(STATUS, 0 if doomed else NOT_FOUND)
        elif operation in (OPEN, INFO):
            reply(STATUS, NOT_FOUND)
        elif operation == READ:
            reply(DATA, content=handles[first][1].read(int.from_bytes(data[8:], "little")))
        elif operation == LIST:
            reply(DATA)
        else:
            if operation == WRITE:
                files[handles[first][0]] += data[8:]
            reply(STATUS, 0)
