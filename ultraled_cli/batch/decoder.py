"""Decoding in a second process, so that a file that crashes a decoder fails alone.

It also lets the first file be read while torch is being imported.
"""

import os
import pickle
import pkgutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ultraled_cli.errors import UltraledError, describe

# The path arrives first, so that the child imports this very package and nothing from its folder.
_START = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__} as m; m.serve()"


class CrashError(UltraledError):
    """The process died during a call."""


class Decoder:
    """Runs one call at a time. After a crash, the next call gets a new process."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._path = list(sys.path)

    def start(self, *modules: str) -> None:
        """Start the process, and have it import these modules while we go on."""
        # LibRaw prints its own complaints, which say less than ours.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._send(self._path)

    def call(
        self, function: str, *arguments: Any, progress: Callable[[int], None] | None = None
    ) -> Any:
        """`function` is `module:name`, so that the caller needn't import it.

        If there is a `progress`, the function takes one too, and its calls are passed on.
        """
        if self._process is None:
            self.start()
        assert self._process is not None and self._process.stdout is not None
        answers = self._process.stdout
        try:
            self._send((function, arguments, progress is not None))
            while isinstance(answer := pickle.load(answers), int) and progress:
                progress(answer)
        except EOFError, OSError, pickle.UnpicklingError:
            self.close()
            raise CrashError(
                "it crashed the decoder, and is probably damaged; copy it from the card again"
            ) from None
        result, error = answer
        if error is not None:
            raise error
        return result

    def _send(self, message: object) -> None:
        assert self._process is not None and self._process.stdin is not None
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with suppress(OSError), process:
                pass


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for module in sys.argv[1:]:
        pkgutil.resolve_name(module)

    def send(answer: object) -> None:
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    while True:
        function, arguments, reports = pickle.load(sys.stdin.buffer)
        send(_answer(function, arguments, {"progress": send} if reports else {}))


def _answer(
    function: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, UltraledError | None]:
    try:
        return pkgutil.resolve_name(function)(*arguments, **keywords), None
    except Exception as error:
        return None, error if isinstance(error, UltraledError) else UltraledError(describe(error))
