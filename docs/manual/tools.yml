# The tools of `make docs`. Sporeling itself never needs them.
name: sporeling-docs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - sphinx>=8
  - myst-parser
  - furo
