# The runtimes that the benchmarks compare with. Sporeling itself never needs them.
name: sporeling-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.13.0=cpu_mkl*
  # MindSpore needs NumPy 1.
  - numpy<2
  - safetensors
  - pip
  - pip:
      - mindspore==2.10.0
      # Again, or pip would replace it to suit the newest of the others.
      - numpy<2
      # The reference models for the check on real weights.
      - transformers
      # It compiles llama.cpp for this processor. The build on conda-forge has no AVX.
      - llama-cpp-python
      - gguf
      - onnxscript
      - onnxruntime
      - openvino
