"""Compiles the kernels for this processor, once. It needs no import of TensorFlow."""

import concurrent.futures
import contextlib
import functools
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
from pathlib import Path

from input_fns import checksums, scratch
from input_fns.store import cache

_SOURCES = Path(__file__).with_name("cc")
_FLAGS = (
    *("-std=c++17", "-O2", "-march=native", "-mprefer-vector-width=512", "-fopenmp-simd"),
    *("-fno-math-errno", "-fno-trapping-math", "-fvisibility=hidden", "-fPIC", "-pthread"),
    "--param=avoid-fma-max-bits=0",  # or GCC would round a product's edges unlike its middle
)


class KernelBuildError(Exception):
    """Says why, and what the user can do about it."""


@functools.cache
def start() -> "concurrent.futures.Future[Path | None]":
    """The library, built in the background. None if it is turned off, or suits another machine."""
    return concurrent.futures.ThreadPoolExecutor(1).submit(_library)


def _library() -> Path | None:
    if os.environ.get("ZOO_KERNELS") == "0":
        return None
    processor = processor_flags()
    if not {"avx2", "fma"} <= set(processor.split()):
        return None
    tensorflow = importlib.util.find_spec("tensorflow")
    assert tensorflow and tensorflow.origin
    framework = Path(tensorflow.origin).with_name("libtensorflow_framework.so.2")
    if not framework.exists():
        raise KernelBuildError(f"{framework} is missing; install TensorFlow with pip")
    command = [*(os.environ.get("CXX", "").split() or ["c++"]), *_FLAGS]
    texts = [path.read_bytes() for path in sorted(_SOURCES.iterdir()) if path.is_file()]
    identity = (command, processor, platform.libc_ver(), framework.stat().st_size, texts)
    library = _folder() / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.so"
    try:
        scratch.sweep(str(_folder()))
        if not _is_whole(library):
            library.unlink(missing_ok=True)
            _compile(command, framework, library)
    except OSError as error:
        advice = "set XDG_CACHE_HOME to a folder that you can write"
        raise KernelBuildError(
            f"{error.filename or _folder()}: {error.strerror}; {advice}"
        ) from error
    return library


def _is_whole(library: Path) -> bool:
    """Loading a damaged library would crash. It ends in its checksum, which the loader ignores."""
    content = library.read_bytes() if library.exists() else b""
    return content[-8:] == checksums.of_bytes(content[:-8]).encode()


def processor_flags() -> str:
    """What `-march=native` depends on. Machines of a cluster may share a home folder."""
    if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
        with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="latin-1") as lines:
            return next((line for line in lines if line.startswith("flags")), "")
    return ""


def _folder() -> Path:
    """Not ZOO_CACHE_DIR, which may be shared with others, since this is code that will be run."""
    return Path(cache.default_root(), "kernels")


def _compile(command: list[str], framework: Path, library: Path) -> None:
    if not shutil.which(command[0]):
        raise KernelBuildError(
            f"{command[0]} was not found; install g++, or name a compiler in CXX"
        )
    library.parent.mkdir(parents=True, exist_ok=True)
    # As one unit, the headers are read once.
    unit = "".join(f'#include "{path.name}"\n' for path in sorted(_SOURCES.glob("*.cc")))
    with scratch.folder(str(library.parent)) as private:
        stub, draft = Path(private, framework.name), Path(private, library.name)
        # Linking to TensorFlow's library takes ten seconds. An empty one of its name does as well,
        # since the real one is loaded before ours.
        _run(command, "", stub, f"-Wl,-soname,{framework.name}")
        folders = (f"-I{_SOURCES}", f"-I{framework.with_name('include')}")
        _run(command, unit, draft, *folders, "-Wl,--no-as-needed", str(stub))
        content = draft.read_bytes()
        draft.write_bytes(content + checksums.of_bytes(content).encode())
        try:
            os.link(draft, library)
        except FileExistsError:
            pass  # over NFS, replacing it would crash a process that has loaded it
        except OSError:  # this file system has no links
            draft.replace(library)


def _run(command: list[str], source: str, output: Path, *more: str) -> None:
    arguments = [*command, "-shared", "-o", str(output), "-xc++", "-", "-xnone", *more]
    environment = {**os.environ, "TMPDIR": str(output.parent)}  # for what a killed compiler leaves
    done = subprocess.run(arguments, input=source.encode(), capture_output=True, env=environment)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or ["it gave no reason"]
        reason = next((line for line in lines if "error" in line), lines[-1])
        raise KernelBuildError(f"{command[0]} failed ({reason}); name g++ 11 or later in CXX")
