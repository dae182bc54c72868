"""What the launchers share: their command line, a cluster's tasks, and running another program."""

import argparse
import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

TRAIN = ("-m", "zoo.train")
SEARCH = "search"  # before the flags, it asks for zoo search in place of zoo train


class Task(NamedTuple):
    role: str
    number: int

    def __str__(self) -> str:
        return f"{self.role}-{self.number}"


CHIEF = Task("chief", 0)


def fail(cause: str, status: int = 2) -> NoReturn:
    say(f"error: {cause}")
    sys.exit(status)


def say(line: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have closed
        print(line, file=sys.stderr, flush=True)


def count(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or int(text) > most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {most}")
        return int(text)

    return parse


class Parser(argparse.ArgumentParser):
    """Reads a launcher's options, and leaves all that follows `--` in `flags`, unread."""

    def __init__(self, summary: str | None) -> None:
        usage = "%(prog)s [options] -- TRAINING_FLAGS"
        super().__init__(usage=usage, description=summary, allow_abbrev=False)
        self.add_argument("--dry-run", action="store_true", help="Print it all; start nothing.")

    def add_roles(self, workers: int = 0, most: int = 1000) -> None:
        self.add_argument(
            "--workers",
            type=count(most),
            default=workers,
            help="Workers besides the chief, which trains too. Default: %(default)s.",
        )
        self.add_argument("--ps", type=count(most), default=0, help="Parameter servers.")
        self.add_argument("--evaluator", action="store_true", help="Add an evaluator.")
        text = "Run zoo search with these flags: the chief and the workers share one study."
        self.add_argument("--search", action="store_true", help=text)

    def add_restarts(self) -> None:
        text = "How often to start again after preemption. Default: %(default)s."
        self.add_argument("--restarts", type=count(1000), default=5, help=text)

    def read(self) -> argparse.Namespace:
        words = sys.argv[1:]
        end = words.index("--") if "--" in words else len(words)
        options, unknown = self.parse_known_args(words[:end])
        if unknown:
            self.error(f"unknown option {unknown[0]!r}; training flags go after --")
        options.flags = words[end + 1 :]
        if not options.flags:
            self.error("no training flags; put them after --, as in: -- --model=mnist_cnn")
        if getattr(options, "search", False):
            if options.ps or options.evaluator:
                self.error("a search has only a chief and workers; leave --ps and --evaluator out")
            options.flags.insert(0, SEARCH)
        return options

    def error(self, message: str) -> NoReturn:
        fail(f"{message} (see --help)")


def arguments(flags: Sequence[str]) -> list[str]:
    """What follows `python`."""
    return ["-m", "zoo", *flags] if flags[0] == SEARCH else [*TRAIN, *flags]


def role_sizes(options: argparse.Namespace) -> dict[str, int]:
    others = {"worker": options.workers, "ps": options.ps, "evaluator": int(options.evaluator)}
    return {"chief": 1, **others}


def tasks(options: argparse.Namespace) -> list[Task]:
    return [Task(role, i) for role, size in role_sizes(options).items() for i in range(size)]


def tf_config(addresses: dict[Task, str], task: Task) -> str:
    cluster: dict[str, list[str]] = {}
    for member, address in addresses.items():
        if member.role != "evaluator":  # it only reads the run folder
            cluster.setdefault(member.role, []).append(address)
    return json.dumps({"cluster": cluster, "task": {"type": task.role, "index": task.number}})


def require_lasting_model_dir(flags: Sequence[str], *prefixes: str, advice: str = "") -> None:
    """Refuses a run folder that would be lost with its machine."""
    model_dir = ""
    for word, following in zip(flags, [*flags[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if name in ("--model_dir", "-model_dir"):
            model_dir = value if equals else following
    if not model_dir.startswith(prefixes):
        fail(
            "the run folder would be lost with its machine; add --model_dir=gs://BUCKET/RUN to "
            f"the training flags{advice}"
        )


def document(content: Any) -> str:
    """JSON that a YAML parser reads alike: YAML has no surrogate pairs, and more line breaks."""
    text = json.dumps(content, indent=2, ensure_ascii=False)
    if re.search("[\ud800-\udfff]", text):
        fail("an argument is not valid UTF-8; write it in UTF-8")
    unsafe = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
    return re.sub(unsafe, lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def require(program: str) -> None:
    if shutil.which(program) is None:
        fail(f"{program} is not on PATH; install it, or see the job with --dry-run")


def exit_status(returncode: int) -> int:
    """As a shell reports it: 128 more than the signal that ended the process."""
    return 128 - returncode if returncode < 0 else returncode


def submit(command: Sequence[str], stdin: str = "") -> int:
    require(command[0])
    try:
        return exit_status(subprocess.run(command, input=stdin.encode()).returncode)
    except KeyboardInterrupt:
        fail(f"interrupted; the job may have been submitted by: {shlex.join(command)}", 130)
