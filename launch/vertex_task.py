"""What each Vertex AI container runs: zoo train, with an exit status that Vertex AI understands.

Vertex AI ends a job for good on nearly every status. It does start a task again after 134, so that
stands here for a preemption or a lost task. vertex.py sends this text as the container's command.
"""

import json
import signal
import subprocess
import sys

_RETRIED = 134
_RESUMABLE = b"start every task again"


def main() -> int:
    flags = sys.argv[1:]
    if flags[0].startswith("["):
        flags = json.loads(flags[0])
    module = "zoo" if flags[0] == "search" else "zoo.train"
    trainer = subprocess.Popen([sys.executable, "-m", module, *flags], stderr=subprocess.PIPE)
    signal.signal(signal.SIGTERM, lambda *_: trainer.terminate())
    can_resume = False
    for line in trainer.stderr or ():
        sys.stderr.buffer.write(line)
        sys.stderr.flush()
        can_resume |= line.startswith(b"error: ") and _RESUMABLE in line
    status = trainer.wait()
    status = 128 - status if status < 0 else status
    is_lost = status - 128 in (signal.SIGTERM, signal.SIGKILL) or (status == 1 and can_resume)
    return _RETRIED if is_lost else status


if __name__ == "__main__":
    sys.exit(main())
