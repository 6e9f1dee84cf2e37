"""A file or standard input, as bytes that can be read more than once."""

import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any

import webencodings
from chardetng_py import EncodingDetector

from growthcast.model.errors import DataError
from growthcast.training.reading.limits import MAX_LINE_BYTES, MIB

_START = MIB
"""The bytes from which the format and the encoding are told."""
_FIRST_BLOCK, _BLOCK, _LAST_BLOCK = 2**17, MAX_LINE_BYTES, 2**14
_FEWEST_FIRST_LINES = 50


class Source:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        piped = path == "-"
        self.label = "standard input" if piped else os.fspath(path)
        self.progress = 0.0
        self._path = Path(path).expanduser()
        self._copy: IO[bytes] | None = None
        with self._explaining():
            if piped:
                self._keep(sys.stdin.buffer)
            elif self._path.is_fifo():
                with self._path.open("rb") as pipe:
                    self._keep(pipe)
        with self.open() as stream:
            self.start = stream.read(_START)

    def _keep(self, pipe: IO[bytes]) -> None:
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        shutil.copyfileobj(pipe, self._copy)
        self._copy.flush()

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The bytes from the start, decompressed."""
        with self._explaining(), self._raw() as raw:
            self._file, self._size = raw, os.fstat(raw.fileno()).st_size
            raw.seek(0)
            zipped = raw.read(2) == b"\x1f\x8b"
            raw.seek(0)
            yield gzip.GzipFile(fileobj=raw) if zipped else raw

    def _raw(self) -> IO[bytes]:
        return os.fdopen(os.dup(self._copy.fileno()), "rb") if self._copy else self._path.open("rb")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise DataError(f"Cannot read {self.label}: {reason}.") from error
        except UnicodeError as error:
            raise DataError(
                f"{self.label} is not text in one encoding throughout. Save it as UTF-8."
            ) from error

    @cached_property
    def encoding(self) -> str:
        """What a browser in Western Europe would take the words for.

        It expects prose, so each word is given once: a "£" on every row is no more evidence.
        """
        detector, words = EncodingDetector(), dict.fromkeys(re.findall(rb"[@-\xff]+", self.start))
        detector.feed(b" ".join(words), last=len(self.start) < _START)
        _, encoding = webencodings.decode(
            self.start[:4], detector.guess(tld=b"fr", allow_utf8=True)
        )
        return str(encoding.codec_info.name)

    def utf8(self) -> Iterator[bytes]:
        """The text as UTF-8, in pieces: a small one and then large ones."""
        with self.open() as stream:
            if self.encoding != "utf-8":
                stream = io.TextIOWrapper(stream, self.encoding, newline="")
            few_lines = self.start.count(b"\n", 0, _FIRST_BLOCK) < _FEWEST_FIRST_LINES
            size, mark = _BLOCK if few_lines else _FIRST_BLOCK, "\ufeff".encode()
            while piece := stream.read(size):
                self.progress = min(1.0, self._file.tell() / max(self._size, 1))
                yield (piece if isinstance(piece, bytes) else piece.encode()).removeprefix(mark)
                size, mark = _BLOCK, b""

    def blocks(self, *, quoted: bool) -> Iterator[tuple[bytearray, bool]]:
        """Whole lines, and whether they are the last. The last block has any footer in full."""
        held = bytearray()
        for number, (piece, following) in enumerate(pairwise(chain(self.utf8(), [b""]))):
            self._check_line(held, piece)
            held += piece
            if (number or following) and (end := _end_of_lines(held, quoted)):
                block, held = held, held[end:]
                del block[end:]
                yield block, False
        yield held, True

    def _check_line(self, before: bytearray, after: bytes) -> None:
        begun = len(before) - 1 - max(before.rfind(b"\n"), before.rfind(b"\r"))
        room = max(MAX_LINE_BYTES - begun + 1, 0)
        if len(after) >= room and all(after.find(end, 0, room) < 0 for end in (b"\n", b"\r")):
            raise DataError(
                f"A line may be {MAX_LINE_BYTES // MIB} MiB long, but {self.label} has a longer "
                "one. Is it a table?"
            )


def _end_of_lines(text: bytearray, quoted: bool) -> int:
    """The last line end that leaves some lines over, and is not within quotes. 0 if none is."""
    newline = b"\n" if b"\n" in text else b"\r"
    latest = end = text.rfind(newline, 0, max(len(text) - _LAST_BLOCK, 0)) + 1
    quotes = text.count(b'"', 0, end) if quoted and b'"' in text else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return end or latest
        previous = text.rfind(newline, 0, end - 1) + 1
        quotes -= text.count(b'"', previous, end)
        end = previous
    return latest  # The odd quote was an inch mark.
