// Sliding windows as a list of taps, which convolution and pooling both walk.
#pragma once

#include <cstdint>
#include <vector>

#include "core/checks.h"

namespace acl_double {

// One input position that one output position reads, through one position of the kernel.
struct Tap {
  int64_t input = 0;
  int64_t kernel = 0;
  int64_t output = 0;
};

struct Axis {
  int64_t input = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t output = 1;

  [[nodiscard]] int64_t span() const { return dilation * (kernel - 1) + 1; }
  [[nodiscard]] int64_t first(int64_t at) const { return at * stride - before; }

  void derive_output(bool ceil_mode) {
    const int64_t room = input + before + after - span() + (ceil_mode ? stride - 1 : 0);
    expect(room >= 0, "the window is larger than the padded input");
    output = room / stride + 1;
    if (ceil_mode && first(output - 1) >= input) --output;
  }
};

struct Window {
  std::vector<Axis> axes;

  [[nodiscard]] Dims shape(int64_t Axis::* size) const {
    Dims dims;
    for (const Axis& axis : axes) dims.push_back(axis.*size);
    return dims;
  }
  [[nodiscard]] int64_t area(int64_t Axis::* size) const { return product(shape(size)); }

  // The taps of any one output come in row-major order.
  [[nodiscard]] std::vector<Tap> taps() const {
    std::vector<Tap> all(1);
    for (const Axis& axis : axes) {
      std::vector<Tap> extended;
      for (const Tap& tap : all) {
        for (int64_t at = 0; at < axis.output; ++at) {
          for (int64_t k = 0; k < axis.kernel; ++k) {
            const int64_t source = axis.first(at) + k * axis.dilation;
            if (source < 0 || source >= axis.input) continue;
            extended.push_back({tap.input * axis.input + source, tap.kernel * axis.kernel + k,
                                tap.output * axis.output + at});
          }
        }
      }
      all.swap(extended);
    }
    return all;
  }
};

}  // namespace acl_double
