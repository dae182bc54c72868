"""How much work a server takes on. Importing this does not import TensorFlow."""

import dataclasses
from typing import Any

from zoo.base.errors import ZooError


class TooLarge(ZooError):
    """The request asks for too much."""


class Busy(ZooError):
    """The same request may succeed later."""


def _limit(default: int, help: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": help})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """Each is a flag of `zoo serve`."""

    max_body_mib: int = _limit(16, "The largest request, in MiB.")
    max_rows: int = _limit(4096, "The most rows in a request.")
    max_length: int = _limit(100_000, "The longest text in bytes, or list in values.")
    max_padded_size: int = _limit(4_000_000, "The most for a request's rows times its longest.")
    max_megapixels: int = _limit(256, "The most in all the images of a request.")
    max_generated: int = _limit(2000, "The most tokens that a request may ask to have written.")
    max_queue: int = _limit(256, "The most requests in a queue; a 16th as many to generate.")
    max_batch: int = _limit(64, "The most rows that run together; 1 turns batching off.")

    def check(self, name: str, found: float, what: str) -> None:
        if found > (limit := getattr(self, name)):
            raise TooLarge(
                f"the request has {found:,.0f} {what}, over the limit of {limit:,}; send less, or "
                f"raise --{name}"
            )
