name: sporeling
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - cxx-compiler
  - cmake
  - ninja
  - ccache
  - onednn=3.13=threadpool*
  # Without these two lower bounds the solver picks a years-old TBB or xtensor.
  - tbb-devel>=2022
  - xtensor>=0.27
  - xsimd
  - eigen>=5
  - pybind11
  - catch2
  - dlpack
  - nlohmann_json
  - scikit-build-core
  - patchelf
  - numpy
  - pip
  # Optional features of the package
  - ml_dtypes
  - pillow
  - protobuf
  - safetensors
  - tensorboardx
  - tqdm
  - python-graphviz
  - mpich
  - mpi4py
  # Tests and examples
  - pytest
  - pytest-xdist
  - hypothesis
  - scikit-learn
  - matplotlib-base
  - nbclient
  - ipykernel
  # Linters
  # clang-tidy reads the headers of the clang of its own version.
  - clang=22
  - clang-tools=22
  - ruff
  - mypy
