"""Stands in for `docker` or `tensorflow_model_server`, and records how it was called."""

import json
import os
import sys
from pathlib import Path


def option(name):
    return [each.partition("=")[2] for each in sys.argv if each.startswith(f"--{name}=")]


def serve_status():
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Available(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"state": "AVAILABLE"}')

    HTTPServer(("127.0.0.1", int(option("publish")[1].split(":")[1])), Available).serve_forever()


def serve_health():
    from concurrent.futures import ThreadPoolExecutor

    import grpc
    from grpc_health.v1 import health, health_pb2_grpc

    server = grpc.server(ThreadPoolExecutor(1))
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    server.add_insecure_port(f"unix:{option('grpc_socket_path')[0]}")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    program = Path(sys.argv[0])
    with program.with_name("calls").open("a") as calls:
        print(json.dumps({"pid": os.getpid(), "arguments": sys.argv[1:]}), file=calls)
    if sys.argv[1] == "info":
        print(os.environ.get("FAKE_ARCHITECTURE") or sys.exit("No engine answers."))
    elif "FAKE_CRASH" in os.environ:
        sys.exit("Illegal instruction")
    elif sys.argv[1] == "run":
        serve_status()
    elif program.name != "docker":
        serve_health()
