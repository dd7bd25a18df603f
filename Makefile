# `make demo` and `make test` set up .venv by themselves. `make plugins` and `make gpu-check` install nothing.
PYTHON ?= python3
VENV ?= .venv
PIP = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check
DOWNLOAD = $(VENV)/bin/python -m pip download --quiet --disable-pip-version-check --no-deps -d $(VENV)/sources
ANY_PYTHON = $(if $(wildcard $(VENV)/.package),$(VENV)/bin/python,$(PYTHON))
CONDA = micromamba create --yes --quiet --override-channels --channel conda-forge
PYTEST = -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
# In a network namespace with loopback alone, where the system allows one.
ON_LOOPBACK = if unshare -n ip link set lo up 2>/dev/null; then isolated="unshare -n"; fi; \
	$$isolated sh -c '[ -z "$$0" ] || ip link set lo up; exec "$$@"' "$$isolated"
DEPENDENT = tests/io tests/batch tests/cli tests/pilot/test_parts.py tests/pilot/test_recording.py \
	tests/pilot/test_stream_command.py tests/correction tests/stream/test_cleaning.py tests/report/test_report.py
KERNEL_SOURCES = $(wildcard plugins/cpu/*)

# A sourced ROS wins over the wheels, and its compiled modules need the NumPy that they were built for.
ifdef ROS_DISTRO
  VENV_OPTIONS = --system-site-packages
  ROS = numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')
else
  ROS = -r requirements/ros.txt
endif

# Zig's name for each system, and the wheel's. Ubuntu 20.04 has glibc 2.31, and 22.04 has 2.35.
WHEELS = x86_64-linux-gnu.2.28+manylinux_2_28_x86_64 aarch64-linux-gnu.2.28+manylinux_2_28_aarch64 \
	x86_64-windows-gnu+win_amd64 aarch64-macos.11.0+macosx_11_0_arm64 x86_64-macos.11.0+macosx_11_0_x86_64

.PHONY: demo test test-builds test-kilted test-oldest test-newest test-wheels lint setup setup-kilted plugins gpu-check wheels
unexport INPUT

demo: export CLUIE_DEMO_INPUT := $(value INPUT)
demo: $(VENV)/.package
	$(VENV)/bin/cluie demo -o demo.mp4 --overwrite $${CLUIE_DEMO_INPUT:+-- "$$CLUIE_DEMO_INPUT"}

test: setup
	@$(ON_LOOPBACK) $(VENV)/bin/python $(PYTEST) -m "not builds" $(TESTS)

# The tests that compile the native code afresh: under sanitizers, for Arm, with nvcc, and from the source archive.
test-builds: setup
	@$(ON_LOOPBACK) $(VENV)/bin/python $(PYTEST) -m builds $(TESTS)

# The node on Python 3.12 with Kilted's wheels, and both kinds of colcon build.
test-kilted: $(VENV)/.package setup-kilted
	@$(ON_LOOPBACK) env PYTHONPATH="$(CURDIR)" $(VENV)/kilted/bin/python $(PYTEST) tests/node tests/project/test_colcon.py

# All that touches a dependency: on Python 3.10 with every lower bound, and on the newest of everything.
test-oldest test-newest: test-%: $(VENV)/.package $(VENV)/%/.done
	@$(ON_LOOPBACK) env PYTHONPATH="$(CURDIR)" $(VENV)/$*/bin/python $(PYTEST) $(DEPENDENT)

# Windows' wheel under Wine, and Arm's under qemu-user.
test-wheels: WHEELS := $(filter %win_amd64 %manylinux_2_28_aarch64,$(WHEELS))
test-wheels: setup wheels $(VENV)/sources/windows/.done
	@$(ON_LOOPBACK) env CLUIE_TEST_WHEELS=1 $(VENV)/bin/python -m pytest tests/project/test_wheels.py $(TESTS)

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

wheels: $(VENV)/wheels/.done
	set -e; for each in $(WHEELS); do tag=$${each#*+}; \
	  CLUIE_TARGET=$${each%+*} $(VENV)/wheels/bin/python setup.py --quiet build --build-base build/$$tag \
	    bdist_wheel --plat-name $$tag --dist-dir build/$$tag/dist; \
	  $(VENV)/wheels/bin/wheel tags --remove --python-tag py3 --abi-tag none build/$$tag/dist/*.whl; \
	  mkdir -p dist; mv build/$$tag/dist/*.whl dist; \
	done

gpu-check:
	$(PYTHON) setup.py --quiet build_ext --inplace
	$(PYTHON) -m cluie_ros.deploy.gpu_check

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)

$(VENV)/wheels/.done: requirements/wheels.txt
	$(PYTHON) -m venv $(VENV)/wheels
	$(VENV)/wheels/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

# Other Pythons come from conda-forge. Each runs the checkout as it is, with the kernels that `make setup` built.
$(VENV)/oldest/.done: VERSION = 3.10
$(VENV)/kilted/.done: VERSION = 3.12
$(VENV)/newest/.done: VERSION = 3.14
$(VENV)/oldest/.done $(VENV)/kilted/.done $(VENV)/newest/.done: $(VENV)/%/.done: requirements/%.txt
	$(CONDA) -p "$(abspath $(@D))" python=$(VERSION) pip
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --upgrade -r $<
	touch $@

# Windows' own Python and libraries, for Wine. Right below pyvenv.cfg, that Python would take it for its own.
$(VENV)/sources/windows/.done: requirements/windows.txt | $(VENV)/bin/python
	$(CONDA) -p "$(abspath $(@D))" --platform win-64 python=3.12
	rm -rf $(@D)/lib  # only pip is there, and under Wine it would hide Lib
	$(PIP) --platform win_amd64 --python-version 3.12 --only-binary :all: --upgrade --target $(@D)/Lib/site-packages -r $<
	touch $@

$(VENV)/.package: setup.py requirements/ros.txt $(KERNEL_SOURCES) | $(VENV)/bin/python
	$(PIP) $(ROS) --editable .
	touch $@

$(VENV)/.tools: setup.py $(wildcard requirements/*) | $(VENV)/bin/python
	$(PIP) $(ROS) -r requirements/dev.txt --editable '.[bags,telemetry,train,export]'
	$(PIP) --no-deps -r requirements/tensorrt.txt
	$(DOWNLOAD) -r requirements/headers.txt
	$(VENV)/bin/python -m zipfile -e $(VENV)/sources/kernel_lens-*.whl $(VENV)/sources
	$(DOWNLOAD) --no-build-isolation pycuda==2026.1 || echo "pycuda's source can't be had, so its test will be skipped"
	touch $@ $(VENV)/.package
