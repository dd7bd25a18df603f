"""All that differs between Linux, macOS and Windows."""

import contextlib
import ctypes
import os
import platform
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, BinaryIO

LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
# Elsewhere it lets a restarted server have its port back. On Windows it would let two servers share one.
REUSE_ADDRESS = sys.platform != "win32"
# Those that end a process from outside, and that no fault of its own raises.
OUTSIDE_SIGNALS = tuple(each for each in signal.Signals if each.name in ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT"))

_PR_SET_PDEATHSIG = 1  # from linux/prctl.h
_CTRL_CLOSE_EVENT = 2  # from wincon.h; logging off and shutting down come after it
_CLOSING_GRACE = 20.0  # seconds; Windows itself ends the process sooner
_console_handlers: list[object] = []  # Windows holds no reference to them


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def processor_name() -> str:
    with contextlib.suppress(OSError):
        if model := re.search(r"^(?:model name|Model)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return model[1]
    return platform.processor() or platform.machine()


def glibc_function(name: str) -> Any:
    """None on a system that lacks it."""
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None


def on_stop(handler: Callable[..., Any]) -> None:
    """Calls it on the main thread at Ctrl-C, at a request to end, and when the terminal or the console closes."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, handler)

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)
        def closing(event: int) -> bool:
            if event >= _CTRL_CLOSE_EVENT:
                signal.raise_signal(signal.SIGINT)
                time.sleep(_CLOSING_GRACE)  # the process is killed as soon as this returns
            return event >= _CTRL_CLOSE_EVENT

        _console_handlers.append(closing)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(closing, True)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, handler)


def spawn(module: str, environment: Mapping[str, str] | None = None) -> tuple["subprocess.Popen[bytes]", socket.socket]:
    """Runs a module's `main`, which calls `join_parent`. Gives the process, which Ctrl-C spares, and its channel."""
    ours, theirs = socket.socketpair()
    # It gets this process's module path, so that it imports the same code however this one was started.
    launcher = f"import sys; sys.path[:] = sys.argv[3:]; from {module} import main; sys.exit(main())"
    arguments, env = [str(theirs.fileno()), str(os.getpid()), *sys.path], os.environ | dict(environment or {})
    with theirs:
        if sys.platform == "win32":
            # A socket is shared with a process by its id, and a virtual environment's python.exe is only a go-between.
            command = [sys.executable, "-c", f"import os; print(os.getpid(), flush=True); {launcher}", *arguments]
            group = subprocess.CREATE_NEW_PROCESS_GROUP
            process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=env, creationflags=group)
            assert process.stdin and process.stdout
            with contextlib.suppress(ValueError, OSError), process.stdin:  # an early end shows as a closed channel
                process.stdin.write(theirs.share(int(process.stdout.readline())))
            return process, ours
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            command = [sys.executable, "-c", launcher, *arguments]
            return subprocess.Popen(command, stdin=DEVNULL, env=env, pass_fds=[theirs.fileno()]), ours
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def join_parent() -> socket.socket:
    """The channel to the process that called `spawn`. From now on this one ends with it, even when hung."""
    if sys.platform == "linux":
        glibc_function("prctl")(_PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    if sys.platform == "win32":
        return socket.fromshare(sys.stdin.buffer.read())
    return socket.socket(fileno=int(sys.argv[1]))


def _end_with(parent: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        psutil.Process(parent).wait()
    os._exit(1)


def lower_process_priority(niceness: int) -> None:
    """Call it before any thread is started."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            import psutil

            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(niceness)
        if sys.platform == "linux":
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # waking up never preempts a frame


def lower_thread_priority(niceness: int) -> None:
    """Only on Linux is a niceness the thread's own."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(niceness)


def sync_descriptor(descriptor: int) -> None:
    """Returns once its file is on the disk. On macOS, fsync leaves it in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with contextlib.suppress(OSError):  # some file systems have only fsync
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_file(path: Path) -> None:
    with path.open("rb+" if sys.platform == "win32" else "rb") as file:
        sync_descriptor(file.fileno())


def try_lock(file: BinaryIO) -> bool:
    """Whether no one else held it. The lock ends when the file is closed, or its process is killed."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def uncache_file(path: Path) -> None:
    """Starts the write to disk, and frees the pages of what is there: reusing them costs less than taking new ones."""
    if sys.platform == "linux":
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def multicast_host(group: str) -> str:
    """What to bind, to hear a group. Windows takes no group's address."""
    return "" if sys.platform == "win32" else group


def widen_receive_buffer(receiver: socket.socket, size: int) -> None:
    """Linux grants what it can of any size, but macOS refuses one that is too large."""
    while size:
        with contextlib.suppress(OSError):
            return receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)
        size //= 2
    return None


def ask_device(device: BinaryIO, request: int, question: bytes) -> bytes | None:
    """An ioctl's answer, or None if it is refused."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            return fcntl.ioctl(device, request, question)
    return None


def rewrite_command_line(change: Callable[[bytes], bytes]) -> None:
    """As other processes see it, on Linux. `change` must keep its length."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47])
            if start:
                ctypes.memmove(start, change(ctypes.string_at(start, end - start)), end - start)


def config_folder() -> Path:
    """The user's own, for this package."""
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or os.path.expanduser("~"), "cluie_ros")
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.config"
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser(usual), "cluie_ros")
