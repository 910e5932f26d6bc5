# The cross compiler of `make test-arm`.
name: sporeling-arm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-aarch64=15
