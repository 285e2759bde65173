"""Makes a process like one on a compute node: no Qt, no SimpleITK, and here nothing but loopback."""

import sys

sys.modules.update(dict.fromkeys(["PySide6", "SimpleITK"]))


def only_loopback(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.bind") else None
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
        raise OSError(f"{address} is not loopback")


sys.addaudithook(only_loopback)
