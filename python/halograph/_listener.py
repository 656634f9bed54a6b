"""What a job tells while it runs."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._tables import SUFFIX

Callback = Callable[[dict[str, Any]], object]


@dataclass
class Listener:
    verbose: bool = False
    callback: Callback | None = None
    has_started: bool = False
    # How far the user's own call is from this one.
    depth: int = 3

    def __call__(self, kind: str, line: str, epoch: str | None) -> object:
        line = line.replace(SUFFIX, "")
        self.has_started |= kind == "started"
        if kind == "warning":
            warnings.warn(line, stacklevel=self.depth)
        elif line and self.verbose:
            print(line, flush=True)
        answer = self.callback(json.loads(epoch)) if self.callback and epoch else None
        # What `file.write` returns is no request to stop.
        return answer is True or answer is np.True_
