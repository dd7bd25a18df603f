"""Runs `cluie` as a user would."""

import contextlib
import io
import signal
import sys

from cluie_ros.cli.main import main

CLUIE = (sys.executable, "-m", "cluie_ros")


def cluie(*arguments, status=0):
    """In this process, which is quicker. Gives all that it printed. A `status` of None takes any."""
    printed, handlers = io.StringIO(), {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            found = main(list(map(str, arguments)))
        except SystemExit as stop:
            found = stop.code
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    assert status in (None, found), printed.getvalue()
    return printed.getvalue()


def without(*modules):
    """The command for a `cluie` that can't import these."""
    block = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    return sys.executable, "-c", f"{block}; from cluie_ros.cli.main import main; sys.exit(main())"
