"""`growthcast serve` and `growthcast deploy`."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from growthcast.cli.output import print_json, say

if TYPE_CHECKING:
    from growthcast.serving.engines import Started


def serve(
    folders: Annotated[
        list[Path] | None,
        Argument(metavar="DIR", help="Model folders. Default: every model under ./models."),
    ] = None,
    engine: Annotated[
        Literal["auto", "native", "docker", "embedded"],
        Option(help="auto: tensorflow_model_server if on PATH, else Docker, else embedded."),
    ] = "auto",
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="For gRPC; 0 picks a free one.")] = 8500,
    rest_port: Annotated[int, Option(min=0, max=65535, help="For REST and metrics.")] = 8501,
    config: Annotated[
        Path | None, Option(help="A TF Serving model config, for version policies and labels.")
    ] = None,
    poll_seconds: Annotated[
        float, Option(min=0.01, help="How often to look at the config and the model folders.")
    ] = 1.0,
    tls_cert: Annotated[Path | None, Option(help="The server's certificate (PEM).")] = None,
    tls_key: Annotated[Path | None, Option(help="Its private key (PEM).")] = None,
    tls_client_ca: Annotated[
        Path | None, Option(help="Admit only clients with a certificate from this authority.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the addresses as JSON.")] = False,
) -> None:
    """Serve models over gRPC and REST, picking up each new version."""
    import logging

    from growthcast.serving import engines
    from growthcast.serving.network import Network, Tls

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("growthcast").setLevel(logging.INFO)
    engines.serve(
        folders or [],
        config_file=config,
        engine=engine,
        network=Network(host, port, rest_port, Tls.from_options(tls_cert, tls_key, tls_client_ca)),
        poll_seconds=poll_seconds,
        announce=partial(_announce, as_json=as_json),
    )


def deploy(
    folder: Annotated[Path, Argument(metavar="DIR", help="The model's folder.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the files.")],
    gpu: Annotated[bool, Option("--gpu", help="Use the GPU image, and ask for a GPU.")] = False,
    image: Annotated[
        str | None, Option(help="The name to build and push. Default: NAME-serving:local.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write a Dockerfile, compose file and Kubernetes manifests for stock TF Serving."""
    from growthcast.serving.deploy import deploy

    for path in deploy(folder, out, gpu=gpu, image=image, force=force):
        say(f"Wrote {path}")
    say("Start it from that folder with `docker compose up --build`.")


def _announce(started: Started, as_json: bool) -> None:
    from growthcast.serving.engines import TITLES

    if as_json:
        print_json(asdict(started))
    else:
        closed = "off, because this engine cannot keep it private. --engine embedded can."
        say(f"Serving {', '.join(started.models)} with {TITLES[started.engine]}.")
        say(f"  gRPC  {started.grpc}\n  REST  {started.rest or closed}\nPress Ctrl-C to stop.")
    sys.stdout.flush()  # A script may be waiting for the addresses.
