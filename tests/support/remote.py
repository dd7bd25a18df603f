"""The Python end of tests/kernels/remote.cpp."""

import ctypes
import struct
import subprocess
import tempfile

import numpy as np


def _memory(value):
    """The address and the length of an array, or of a handle that is passed by reference."""
    if isinstance(value, np.ndarray):
        return value.ctypes.data, value.itemsize + sum(
            (n - 1) * s for n, s in zip(value.shape, value.strides, strict=True)
        )
    return ctypes.addressof(value._obj), ctypes.sizeof(value._obj)


def _encode(value):
    if isinstance(value, float):
        return b"f", struct.pack("f", value)
    if value is None or isinstance(value, int | np.integer | ctypes.c_void_p):
        return b"i", struct.pack("Q", getattr(value, "value", value) or 0)
    return b"a", ctypes.string_at(*_memory(value))


class RemoteKernels:
    def __init__(self, command):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors)

    def complaints(self):
        self._errors.seek(0)
        return self._errors.read().decode()

    def _call(self, name, arguments):
        kinds, contents = zip(*map(_encode, arguments), strict=True)
        for part in (name.encode() + b"\0", b"".join(kinds), *contents):
            self._process.stdin.write(struct.pack("I", len(part)) + part)
        self._process.stdin.flush()
        status = self._process.stdout.read(1)
        assert status, self.complaints()
        for value, kind, before in zip(arguments, kinds, contents, strict=True):
            if kind == b"a" and (after := self._process.stdout.read(len(before))) != before:
                ctypes.memmove(_memory(value)[0], after, len(after))
        return status

    def call(self, name, *arguments):
        assert self._call(name, arguments) == b"\0"

    def cluie_network_destroy(self, handle):
        self._call("cluie_network_destroy", [handle])

    def close(self):
        self._process.communicate(timeout=60)
        assert (self._process.returncode, self.complaints()) == (0, "")
