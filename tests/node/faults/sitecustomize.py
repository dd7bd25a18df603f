"""On PYTHONPATH, this makes the worker or the node's disk misbehave as the file named by CLUIE_TEST_FAULT says."""

import os
import sys
import time
from pathlib import Path

if any("cluie_ros.stream.worker" in word for word in sys.orig_argv):
    import numpy as np

    from cluie_ros.backends.cpu import CpuBackend

    load, run = CpuBackend.__init__, CpuBackend._run

    def fault():
        return Path(os.environ["CLUIE_TEST_FAULT"]).read_text()

    def slow_load(*arguments):
        while fault() == "load":
            time.sleep(0.02)
        load(*arguments)

    def faulty_run(self, rgb):
        match fault():
            case "throw":
                raise RuntimeError("planted")
            case "hang":
                time.sleep(3600)
            case "die":
                os._exit(9)
            case "nan":
                return np.full(rgb.shape, np.nan, np.float32)
        return run(self, rgb)

    CpuBackend.__init__, CpuBackend._run = slow_load, faulty_run

if "cluie_ros.node" in sys.orig_argv:
    sync = os.fsync

    def stalling_sync(descriptor):
        while Path(os.environ["CLUIE_TEST_FAULT"]).read_text() == "stall":
            time.sleep(0.02)
        sync(descriptor)

    os.fsync = stalling_sync
