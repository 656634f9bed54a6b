"""A running `halograph serve`, for the scripts that check and time it."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def served(binary: Path, *words: str) -> Iterator[tuple[str, int]]:
    """Gives the host and port of a server whose model is named `model`, and its process."""
    command = [str(binary), "serve", *words, "--port", "0", "--name", "model"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            if not (ready := server.stdout.readline()):
                raise SystemExit("the server did not start")
            yield ready.split("/")[2], server.pid
        finally:
            server.terminate()
    if server.returncode != 0:
        raise SystemExit(f"the server ended with status {server.returncode}")
