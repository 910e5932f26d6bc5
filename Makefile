# Every target makes what it needs: the environment in .venv/, then the build in build/.

ENV := $(CURDIR)/.venv
PEERS := $(CURDIR)/.peers
PYTHON := $(ENV)/bin/python
CONDA := $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))))
JOBS ?= $(shell nproc)
# Found before the environment joins the path.
WHEEL_PYTHON := $(shell command -v python3)
export PATH := $(ENV)/bin:$(PATH)

CONFIGURE := cmake -G Ninja -S . -DCMAKE_PREFIX_PATH=$(ENV) -DCMAKE_CXX_COMPILER=$(ENV)/bin/c++ \
	-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DPython_EXECUTABLE=$(PYTHON)
SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')

.PHONY: build demo lab wheel install test oracle soak check-device test-install lint format bench clean

build: build/build.ninja
	ninja -C build -j$(JOBS) _core
	@echo $(CURDIR)/bindings/python > \
		"$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/sporeling.pth"

demo: build
	$(PYTHON) examples/lenet.py $(ARGS)

wheel: $(ENV)/.complete
	CMAKE_PREFIX_PATH=$(ENV) CXX=$(ENV)/bin/c++ CMAKE_CXX_COMPILER_LAUNCHER=ccache \
		CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PYTHON) -m pip --python $(WHEEL_PYTHON) \
		wheel . --no-deps --wheel-dir dist --config-settings build-dir=build-wheel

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
test-install: wheel
	$(PYTHON) tests/install/check.py --python $(WHEEL_PYTHON) $(ARGS) dist/*.whl git+file://$(CURDIR)

# Outside `test`, as it needs the real MindSpore.
oracle: build $(PEERS)/.complete
	PYTHONPATH=tests/python $(PYTHON) tests/oracle/run.py $(ARGS)

soak: build
	$(PYTHON) tests/python/hazards/long_runs.py

check-device: build
	PYTHONPATH=tests/python $(PYTHON) -m optable.on_device $(ARGS)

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

clean:
	rm -rf build build-* dist bindings/python/sporeling/*.so

build/build.ninja: $(ENV)/.complete
	$(CONFIGURE) -B build

$(ENV)/.complete: environment.yml
$(PEERS)/.complete: benchmarks/peers.yml
$(ENV)/.complete $(PEERS)/.complete:
	$(if $(CONDA),,$(error Sporeling's tools come from conda-forge. Install micromamba, mamba or conda))
	rm -rf $(@D)
	$(CONDA) env create --yes --quiet --prefix $(@D) --file $<
	touch $@
