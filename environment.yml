name: sporeling
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  # Building a wheel: `pip install` fetches this group alone, through cmake/dependencies.cmake
  - cxx-compiler
  - onednn=3.13=threadpool*
  - tbb-devel>=2022  # Without a lower bound the solver picks a years-old TBB.
  - xsimd
  - eigen>=5
  - dlpack
  - libdeflate
  - libjpeg-turbo
  - libprotobuf>=7
  - patchelf>=0.18
  # Building a checkout
  - cmake
  - ninja
  - ccache
  - pybind11
  - xtensor>=0.27  # Likewise.
  - catch2
  - nlohmann_json
  - numpy
  - pip
  # Optional features of the package
  - google-crc32c
  - ml_dtypes
  - msgpack-python
  - pillow
  - protobuf
  - onnx
  - regex
  - safetensors
  - sentencepiece-python
  - tensorboardx
  - tokenizers
  - tqdm
  - python-graphviz
  - mpich
  - mpi4py
  # Tests and examples
  - pytest
  - pytest-xdist
  - hypothesis
  - onnxruntime
  - scipy
  - scikit-learn
  - matplotlib-base
  - huggingface_hub
  - nbclient
  - ipykernel
  - jupyterlab
  # Linters
  # clang-tidy reads the headers of the clang of its own version.
  - clang=22
  - clang-tools=22
  - ruff
  - mypy
