"""A child process that reads a schema and a result, and writes what is wrong with the result, if anything."""

import json
import signal
import sys

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry


def main(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_REAL, seconds)  # The signal ends it, even if the server is gone.
    schema, result = json.load(sys.stdin.buffer)
    # With a registry of its own, the validator fetches nothing.
    if error := best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(result)):
        sys.stdout.buffer.write(f"{error.json_path}: {error.message[:500]}".encode(errors="replace"))


if __name__ == "__main__":
    main(float(sys.argv[1]))
