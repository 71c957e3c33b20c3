"""The far side of `process.call`."""

import json
import pkgutil
import sys
import traceback
from pathlib import Path

from bench.job import BenchError

LONGEST_REASON = 200


def reason(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:LONGEST_REASON]


def main(target: str, scratch: Path) -> None:
    arguments = json.loads((scratch / "arguments.json").read_text())
    try:
        result = pkgutil.resolve_name(target)(**arguments)
    except (BenchError, ModuleNotFoundError) as error:
        result = {"error": str(error)}
    except Exception as error:
        traceback.print_exc()
        result = {"error": reason(error)}
    (scratch / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
