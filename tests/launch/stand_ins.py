"""A machine whose PATH holds only programs that we wrote, so no test can reach a real service."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

LAUNCH = Path(__file__).resolve().parents[2] / "launch"

AWKWARD = [
    "--model_dir=gs://bucket/my run",
    "--hparams=hidden=[256,128],optimizer=adam",
    """--label_map=it's="so", back\\slash""",
    "--data=$HOME/$(HOME)/$$(HOME)/${HOME}/$$/`touch hacked`/*;&|>%j$",
    "--text_column=two\nlines\r\n\ttabbed ",
    "--id_column=é\U0001f600\x85\u2028\x7f",
    *("no", "1e3", "~", "", "a: b # c", "- x", "{a}", "--", "--dry-run", "--help"),
]

# Stands in for zoo.train. PLAN maps a role to what it does at each start; the last one repeats.
_TRAINER = """
import json, os, signal, sys, time

def note(**event):
    with open(os.environ["EVENTS"], "a") as file:
        file.write(json.dumps({"program": "train", "role": role, **event}) + "\\n")

def stop(*_):
    time.sleep(0.2 if role == "chief" else 0)
    note(stopped=True)
    sys.exit(143)

def events():
    return [json.loads(line) for line in open(os.environ["EVENTS"])]

def main(flags):
    global role
    config = json.loads(os.environ.get("TF_CONFIG", "{}"))
    role = config.get("task", {}).get("type", "chief")
    plan = json.loads(os.environ.get("PLAN", "{}")).get(role, [0])
    earlier = sum(e.get("role") == role and "flags" in e for e in events())
    action = plan[min(earlier, len(plan) - 1)]
    signal.signal(signal.SIGTERM, signal.SIG_IGN if action == "deaf" else stop)
    print(f"{role} says hello", flush=True)
    note(flags=flags, config=config, pid=os.getpid(), tpu=os.environ.get("TPU_NAME"))
    size = int(os.environ.get("TOGETHER", 1))
    while sum("flags" in e for e in events()) % size:
        time.sleep(0.01)
    if action == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if str(action).startswith("error: "):
        sys.exit(action)
    if action in ("wait", "deaf"):
        time.sleep(60)
    return action

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
"""

_PROGRAM = """#!{python} -S
import json, os, subprocess, sys
words = sys.argv[1:]
def option(name):
    return next(w.partition("=")[2] for w in words if w.startswith(name + "="))
def note(**event):
    with open(os.environ["EVENTS"], "a") as file:
        file.write(json.dumps(dict(program={name!r}, words=words, **event)) + "\\n")
{body}
"""


class Machine:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        (folder / "bin").mkdir()
        (folder / "zoo").mkdir()
        (folder / "zoo" / "__init__.py").touch()
        (folder / "zoo" / "train.py").write_text(_TRAINER)
        (folder / "zoo" / "__main__.py").write_text(_TRAINER)  # its flags begin with the command
        (folder / "events").touch()
        for tool in ("bash", "env", "tar", "gzip", "flock"):
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        self.env = {"PATH": str(folder / "bin"), "EVENTS": str(folder / "events")}

    def install(self, name, body="note()"):
        path = self.folder / "bin" / name
        path.write_text(_PROGRAM.format(python=sys.executable, name=name, body=body))
        path.chmod(0o755)

    def plan(self, together=1, **roles):
        """Each trainer waits until `together` of them have started, and then does its part."""
        self.env |= {"PLAN": json.dumps(roles), "TOGETHER": str(together)}

    def start(self, script, *options, flags=AWKWARD):
        command = [sys.executable, "-S", LAUNCH / script, *options, "--", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        # Under nohup the launcher would inherit an ignored SIGHUP, and rightly keep it so.
        before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
        try:
            self.started.append(subprocess.Popen(command, cwd=self.folder, env=self.env, **pipes))
        finally:
            signal.signal(signal.SIGHUP, before)
        return self.started[-1]

    def run(self, script, *options, flags=AWKWARD):
        return finish(self.start(script, *options, flags=flags))

    def shell(self, text):
        subprocess.run(["bash", "-c", text], cwd=self.folder, env=self.env, check=True)

    def calls(self, program):
        lines = (self.folder / "events").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["program"] == program]

    def trainers(self):
        return [event for event in self.calls("train") if "flags" in event]

    def stopped_roles(self):
        return [event["role"] for event in self.calls("train") if "stopped" in event]

    def survivors(self):
        return [event["pid"] for event in self.trainers() if _is_running(event["pid"])]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
        for pid in self.survivors():
            os.kill(pid, 9)


def _is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def finish(process):
    stdout, stderr = process.communicate(timeout=50)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
