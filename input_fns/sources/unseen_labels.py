"""What to say about evaluation labels that training did not have."""

import logging
import shlex
from collections.abc import Mapping, Sequence

from input_fns.errors import DataError, closest
from input_fns.sources import label_map
from input_fns.sources.source import ReaderOptions

_MOST_NAMED = 10

_log = logging.getLogger(__name__)


def check(
    spec: str,
    unseen: Mapping[str, int],
    examples: int,
    known: Sequence[str],
    options: ReaderOptions,
    unit: str = "examples",
) -> None:
    commonest = sorted(unseen, key=lambda label: -unseen[label])[:_MOST_NAMED]
    nearest = {label: closest(label, known, 0.0) or label for label in commonest}
    if sum(unseen.values()) == examples:
        # Renamings do not chain, so one that led to an unseen label is pointed further.
        given = options.label_map
        renamed = {old: nearest.get(new, new) for old, new in given.items()}
        others = {old: new for old, new in nearest.items() if old not in given.values()}
        suggestion = label_map.to_text({**renamed, **others})
        raise DataError(
            f"{spec}: none of its labels ({_listed(commonest, len(unseen))}) is one that the model "
            f"knows ({_listed(known, len(known))}); say which is which, for example with "
            f"--label_map={shlex.quote(suggestion)}"
        )
    for label in commonest:
        _log.warning(
            "%s: the label %r was never seen in training, so its %s (%s) count as wrong; the "
            "nearest known label is %r, and --label_map can rename it",
            spec,
            label,
            unit,
            f"{unseen[label]:,}",
            nearest[label],
        )
    if len(unseen) > len(commonest):
        more = len(unseen) - len(commonest)
        _log.warning("%s: %d more labels were never seen in training either", spec, more)


def _listed(labels: Sequence[str], count: int) -> str:
    shown = ", ".join(repr(label[:40]) for label in labels[:_MOST_NAMED])
    return shown + (", ..." if count > _MOST_NAMED else "")
