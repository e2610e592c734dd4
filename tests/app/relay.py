"""Stands in for a host name that is pointed at another server."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import ThreadingTCPServer


class Relay(ThreadingTCPServer):
    """New connections go to the loopback port `target`. Open ones stay where they are."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target = target
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as upstream:
            other_end = {request: upstream, upstream: request}
            while True:
                for ready in select.select(list(other_end), [], [])[0]:
                    if not (data := ready.recv(65536)):
                        return
                    other_end[ready].sendall(data)
