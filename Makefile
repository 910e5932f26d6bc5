# Every target makes what it needs: the environment in .venv/, then the build in build/.

ifneq ($(words $(CURDIR)),1)
$(error Make cannot work in a path with spaces. Move the checkout out of '$(CURDIR)')
endif
ENV := $(CURDIR)/.venv
PEERS := $(CURDIR)/.peers
DOCS := $(CURDIR)/.docs
ARM := $(CURDIR)/.arm
PYTHON := $(ENV)/bin/python
CONDA := $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))))
JOBS ?= $(shell nproc)
# Found before the environment joins the path.
WHEEL_PYTHON := $(shell command -v python3)
export PATH := $(ENV)/bin:$(PATH)

CONFIGURE := cmake -G Ninja -S . -DCMAKE_PREFIX_PATH=$(ENV) -DCMAKE_CXX_COMPILER=$(ENV)/bin/c++ \
	-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DPython_EXECUTABLE=$(PYTHON)
SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')

# The instruction set that the sanitizers see: Baseline, Avx2 or Avx512.
ISA ?= Avx2
SANITIZED := ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256:quarantine_size_mb=64
# The interpreter is not built with the sanitizers, and frees little when it exits.
SANITIZED_PYTHON = $(SANITIZED):detect_leaks=0 PYTHONMALLOC=malloc \
	LD_PRELOAD="$(ENV)/lib/libasan.so $(ENV)/lib/libstdc++.so" \
	PYTHONPATH=build-sanitize/bindings/python:tests/python $(PYTHON)

.PHONY: build demo lab wheel install test oracle soak check-device test-install lint format bench clean
.PHONY: sanitize sanitize-cpp fuzz docs libraries check-hosts test-arm check-arm-sources
# The wheels share a build folder, and each target uses all the cores anyway.
.NOTPARALLEL:

build: build/build.ninja
	ninja -C build -j$(JOBS) _core
	$(PYTHON) -m compileall -q bindings/python/sporeling
	@echo $(CURDIR)/bindings/python > \
		"$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/sporeling.pth"

demo: build
	$(PYTHON) examples/lenet.py $(ARGS)

# Builds for the Python $(1) into the folder $(2). Only the bindings differ between Pythons, so with
# one build folder and ccache the library is compiled once.
build_wheel = CMAKE_PREFIX_PATH=$(ENV) CXX=$(ENV)/bin/c++ CMAKE_CXX_COMPILER_LAUNCHER=ccache \
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PYTHON) -m pip --python $(1) \
	wheel . --no-deps --wheel-dir $(2) --config-settings build-dir=build-wheel

wheel: $(ENV)/.complete
	$(call build_wheel,$(WHEEL_PYTHON),dist)

install: build/build.ninja
	ninja -C build -j$(JOBS) sporeling_cpp
	cmake --install build $(if $(PREFIX),--prefix $(PREFIX))

lab: build
	$(ENV)/bin/jupyter-lab $(ARGS) examples/tour.ipynb

test: build
	ninja -C build -j$(JOBS)
	ctest --test-dir build -j$(JOBS) --output-on-failure
	$(PYTHON) -m pytest -q -n $(JOBS) $(ARGS)

# Outside `test`, as it compiles everything again with a compiler that it fetches.
test-install: test-python-3.10 test-python-newest wheel
	$(PYTHON) tests/install/check.py --python $(WHEEL_PYTHON) $(ARGS) dist/*.whl git+file://$(CURDIR)

test-python-%: $(ENV)/.complete
	rm -rf build-python-$*
	$(CONDA) create --yes --quiet --prefix $(CURDIR)/build-python-$* --override-channels \
		--channel conda-forge $(subst =newest,,python=$*)
	$(call build_wheel,build-python-$*/bin/python,build-python-$*)
	$(PYTHON) tests/install/check.py --python $(CURDIR)/build-python-$*/bin/python --core-tests \
		build-python-$*/*.whl

# Outside `test`, as it needs the real MindSpore.
oracle: build $(PEERS)/.complete
	PYTHONPATH=tests/python $(PYTHON) tests/oracle/run.py $(ARGS)

# Outside `test`, as it installs libraries for MindSpore into .libraries/ and downloads models.
libraries: build $(PEERS)/.complete
	$(PYTHON) tests/libraries/run.py $(ARGS)

soak: build
	$(PYTHON) tests/python/hazards/long_runs.py

# Outside `test`, as it needs root for its network namespaces.
check-hosts: build
	$(PYTHON) tests/hosts/check.py $(ARGS)

check-device: build
	PYTHONPATH=tests/python $(PYTHON) -m optable.on_device $(ARGS)

# The NEON loops, under qemu. The cross build takes only headers from the environment.
test-arm: build-arm/build.ninja
	ninja -C build-arm -j$(JOBS) simd_check
	qemu-aarch64 build-arm/tests/simd/simd_check

# That all else compiles for Arm. It generates no code, as nothing could be linked.
check-arm-sources: build-arm/build.ninja
	ninja -C build-arm generated/wire.upb.h
	cd build-arm && ninja -t commands _core sporeling_cpp | grep ' -c .*\.cpp$$' | grep -v /simd/ | \
		sed 's/$$/ -fsyntax-only -Werror/' | xargs -d '\n' -n 1 -P $(JOBS) sh -c

sanitize-cpp: build
	$(CONFIGURE) -B build-sanitize -DSPORELING_SANITIZE=ON -DSPORELING_ONLY_ISA=$(ISA)
	ninja -C build-sanitize -j$(JOBS) sporeling_test
	$(SANITIZED) ctest --test-dir build-sanitize --output-on-failure --no-tests=error -R '^sporeling$$'

sanitize: sanitize-cpp
	ninja -C build-sanitize -j$(JOBS) _core
	$(SANITIZED_PYTHON) -m pytest -q -n $(JOBS) --capture=sys --noconftest -o pythonpath= \
		tests/python/test_ops.py $(ARGS)
	$(SANITIZED_PYTHON) -m fuzz.random_programs
	SPORELING_FUZZ_SECONDS=60 $(SANITIZED_PYTHON) -m fuzz.bad_calls --sample 200

# The long forms of the checks in tests/python/fuzz.
fuzz: build
	PYTHONPATH=tests/python $(PYTHON) -m fuzz.bad_calls
	PYTHONPATH=tests/python $(PYTHON) -m fuzz.damaged_files --files 10000
	PYTHONPATH=tests/python $(PYTHON) -m fuzz.random_programs --minutes $(or $(MINUTES),30)

lint: build/build.ninja
	clang-format --dry-run --Werror $(SOURCES)
	ruff check .
	ruff format --check .
	mypy
	printf '%s\n' $(filter %.cpp,$(SOURCES)) | xargs -n 4 -P $(JOBS) clang-tidy --quiet -p build

format: $(ENV)/.complete
	clang-format -i $(SOURCES)
	ruff format .

bench: build $(PEERS)/.complete
	$(PYTHON) benchmarks/run.py $(ARGS)

docs: build $(DOCS)/.complete
	rm -rf build-docs
	$(PYTHON) docs/manual/pages.py build-docs/source
	$(DOCS)/bin/sphinx-build --quiet --fail-on-warning --conf-dir docs/manual --jobs $(JOBS) \
		build-docs/source build-docs/html
	@echo "The manual starts at $(CURDIR)/build-docs/html/index.html"

clean:
	rm -rf build build-* dist bindings/python/sporeling/*.so

build/build.ninja: $(ENV)/.complete
	$(CONFIGURE) -B build

build-arm/build.ninja: $(ENV)/.complete $(ARM)/.complete
	$(CONFIGURE) -B build-arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_C_COMPILER=$(ARM)/bin/aarch64-conda-linux-gnu-cc \
		-DCMAKE_CXX_COMPILER=$(ARM)/bin/aarch64-conda-linux-gnu-c++

$(ENV)/.complete: environment.yml
$(ARM)/.complete: tests/simd/tools.yml
$(PEERS)/.complete: benchmarks/peers.yml
$(DOCS)/.complete: docs/manual/tools.yml
$(ENV)/.complete $(PEERS)/.complete $(DOCS)/.complete $(ARM)/.complete:
	$(if $(CONDA),,$(error Sporeling's tools come from conda-forge. Install micromamba, mamba or conda: see docs/install.md))
	$(if $(wildcard $(@D)/pyvenv.cfg),$(error $(@D) is a virtual environment of yours. Move it away to make room for Sporeling's))
	rm -rf $(notdir $(@D))
	$(CONDA) env create --yes --quiet --prefix $(@D) --file $<
	touch $@
