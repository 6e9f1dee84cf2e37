"""The options that say which model to ask, on disk or on a server."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from growthcast.model.errors import UsageError

if TYPE_CHECKING:
    from growthcast.cli.results import Reply
    from growthcast.model.arrays import Columns
    from growthcast.model.asking.endpoint import Endpoint
    from growthcast.model.store.published import PublishedModel
    from growthcast.serving import Client

Model = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A model's folder. By default, the only one in ./models."),
]
Server = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="A gRPC server to ask.")]
Name = Annotated[str | None, typer.Option(help="The model's name on that server.")]
Number = Annotated[int | None, typer.Option("--version", metavar="N", help="Not the newest.")]
Authority = Annotated[
    Path | None,
    typer.Option("--tls-ca", exists=True, dir_okay=False, help="Use TLS, trusting this PEM file."),
]


@dataclass(frozen=True)
class Source:
    folder: Path | None
    server: str | None
    name: str | None
    version: int | None
    tls_ca: Path | None

    def ask(self, question: Callable[[Endpoint], Columns], *, labelled: bool = False) -> Reply:
        from growthcast.cli.results import Reply
        from growthcast.model.asking.questions import reject_bad_questions

        name, model = self._open()

        def reply(version: Endpoint) -> Reply:
            table = question(version)
            reject_bad_questions(table)
            labels = version.labels if labelled else {}
            return Reply(name, version.number, version.description, table, labels)

        with model:
            return model.with_version(reply)

    def _open(self) -> tuple[str, Client | PublishedModel]:
        if self.server is None and self.name is None and self.tls_ca is None:
            from growthcast.model import load

            folder = self.folder or _only_model()
            return folder.resolve().name, load(folder, version=self.version)
        if self.folder is not None or self.server is None or self.name is None:
            raise UsageError("Give either --model DIR, or --server HOST:PORT with --name NAME.")
        from growthcast.serving import Client

        trusted = self.tls_ca.read_bytes() if self.tls_ca else None
        client = Client(self.server, self.name, version=self.version, root_certificates=trusted)
        return self.name, client


def _only_model() -> Path:
    from growthcast.model.store.versions import find_models

    folders = find_models()
    if len(folders) != 1:
        found = f"There are {', '.join(map(str, folders))}" if folders else "./models has none"
        raise UsageError(f"Say which model with --model DIR, or --server and --name. {found}.")
    return folders[0]
