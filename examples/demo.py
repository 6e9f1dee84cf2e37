"""The whole chain: train on the bundled data, publish, serve, ask over gRPC, and stop."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from growthcast.serving import Client
from growthcast.training import train

GROWTHCAST = Path(sys.executable).with_name("growthcast")


@contextmanager
def serving(folder: Path) -> Iterator[dict[str, str]]:
    """Runs `growthcast serve` on free ports, and gives its addresses."""
    options = ["--engine=embedded", "--port=0", "--rest-port=0", "--json"]
    with subprocess.Popen(
        [GROWTHCAST, "serve", folder, *options], stdout=subprocess.PIPE
    ) as server:
        try:
            yield json.loads(server.stdout.readline() or sys.exit("The server did not start."))
        finally:
            server.terminate()


def ask(client: Client) -> None:
    doubling = client.doubling_time().iloc[0]
    print(
        f"\nTransistor counts double every {doubling.doubling_time:.2f} years "
        f"(95% interval {doubling.doubling_lower:.2f} to {doubling.doubling_upper:.2f})."
    )
    for row in client.forecast([2030, 2035]).itertuples():
        print(
            f"In {row.time:.0f}, a processor has {row.value / 1e9:,.0f} billion "
            f"({row.lower / 1e9:,.0f} to {row.upper / 1e9:,.0f})."
        )
    reach = client.time_to_reach(above=1e12).iloc[0]
    print(
        f"It reaches a trillion in {reach.time:.1f} ({reach.earliest:.1f} to {reach.latest:.1f}).\n"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "moore")
        print("Training on the bundled table of processors...", flush=True)
        train().export(folder)
        with serving(folder) as addresses, Client(addresses["grpc"], "moore") as client:
            print(f"Asking the server at {addresses['grpc']} over gRPC.")
            ask(client)
    print("Stopped the server.")


if __name__ == "__main__":
    main()
