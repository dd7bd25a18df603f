# `make demo` and `make test` set up .venv by themselves. `make plugins` and `make gpu-check` install nothing.
PYTHON ?= python3
VENV ?= .venv
PIP = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check
DOWNLOAD = $(VENV)/bin/python -m pip download --quiet --disable-pip-version-check --no-deps -d $(VENV)/sources
ANY_PYTHON = $(if $(wildcard $(VENV)/.package),$(VENV)/bin/python,$(PYTHON))
PYTEST = -m pytest -n auto --maxprocesses 4 --dist loadfile
# In a network namespace with loopback alone, where the system allows one.
ON_LOOPBACK = if unshare -n ip link set lo up 2>/dev/null; then isolated="unshare -n"; fi; \
	$$isolated sh -c '[ -z "$$0" ] || ip link set lo up; exec "$$@"' "$$isolated"
KERNEL_SOURCES = $(wildcard plugins/cpu/*)

# A sourced ROS wins over the wheels, and its compiled modules need the NumPy that they were built for.
ifdef ROS_DISTRO
  VENV_OPTIONS = --system-site-packages
  ROS = numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')
else
  ROS = -r requirements/ros.txt
endif

.PHONY: demo test test-kilted lint setup setup-kilted plugins gpu-check
unexport INPUT

demo: export CLUIE_DEMO_INPUT := $(value INPUT)
demo: $(VENV)/.package
	$(VENV)/bin/cluie demo -o demo.mp4 $${CLUIE_DEMO_INPUT:+-- "$$CLUIE_DEMO_INPUT"}

test: setup
	@$(ON_LOOPBACK) $(VENV)/bin/python $(PYTEST) $(TESTS)

# The node on Kilted's wheels, and both kinds of colcon build.
test-kilted: $(VENV)/.package setup-kilted
	@$(ON_LOOPBACK) env PYTHONPATH="$(CURDIR)" $(VENV)/kilted/bin/python $(PYTEST) tests/node tests/project/test_colcon.py

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo

# The tools come first: they install the package too, and so the kernels are compiled once.
setup: $(VENV)/.tools $(VENV)/.package

setup-kilted: $(VENV)/kilted/.done

plugins:
	$(ANY_PYTHON) -m cluie_ros.kernels.gpu.build -o build/libcluie_plugins.so

gpu-check:
	$(PYTHON) setup.py --quiet build_ext --inplace
	$(PYTHON) -m cluie_ros.tools.deploy.gpu_check

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)

$(VENV)/kilted/.done: requirements/kilted.txt
	$(PYTHON) -m venv $(VENV)/kilted
	$(VENV)/kilted/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(VENV)/.package: setup.py requirements/ros.txt $(KERNEL_SOURCES) | $(VENV)/bin/python
	$(PIP) $(ROS) --editable .
	touch $@

$(VENV)/.tools: setup.py $(wildcard requirements/*) | $(VENV)/bin/python
	$(PIP) $(ROS) -r requirements/dev.txt --editable '.[bags,train,export]'
	$(PIP) --no-deps -r requirements/tensorrt.txt
	$(DOWNLOAD) -r requirements/headers.txt
	$(VENV)/bin/python -m zipfile -e $(VENV)/sources/kernel_lens-*.whl $(VENV)/sources
	$(DOWNLOAD) --no-build-isolation pycuda==2026.1 || echo "pycuda's source can't be had, so its test will be skipped"
	touch $@ $(VENV)/.package
