// Max, average and adaptive average pooling, and their gradients.
#include <algorithm>

#include "core/operator.h"
#include "ops/window.h"

namespace acl_double {
namespace {

// Pooling over the last two axes. `pooled` is the forward output or its gradient.
struct Pooling : Window {
  Pooling(const View& self, const View& pooled, const Dims& kernel, const Dims& stride,
          const Dims& padding, bool ceil_mode) {
    expect_rank(self, 3, 4);
    for (int64_t i = 0; i < 2; ++i) {
      const int64_t pad = entry(padding, i);
      Axis axis{self.shape[self.rank() - 2 + i],
                entry(kernel, i),
                entry(stride.empty() ? kernel : stride, i),
                1,
                pad,
                pad};
      expect(axis.kernel > 0 && axis.stride > 0, "kernelSize and stride must be positive");
      expect(pad >= 0 && pad <= axis.kernel / 2, "padding must be 0 to half the kernel");
      axis.derive_output(ceil_mode);
      axes.push_back(axis);
    }
    check_output(self, pooled);
  }

  Pooling(const View& self, const View& pooled, const Dims& size) {
    expect_rank(self, 3, 4);
    expect(size.size() == 2, "outputSize must have 2 entries");
    for (int64_t i = 0; i < 2; ++i) {
      axes.push_back(
          {.input = self.shape[self.rank() - 2 + i], .output = size[i], .adaptive = true});
    }
    check_output(self, pooled);
  }

  // Visits the taps of every plane, with flat positions in the whole input and output.
  void for_each_tap(FunctionRef<void(const Tap&)> visit) const {
    const std::vector<Tap> all = taps();
    const int64_t input_area = area(&Axis::input);
    const int64_t output_area = area(&Axis::output);
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (const Tap& tap : all) {
        visit({plane * input_area + tap.input, tap.kernel, plane * output_area + tap.output});
      }
    }
  }

  int64_t planes = 0;

 private:
  static int64_t entry(const Dims& values, int64_t i) {
    expect(values.size() == 1 || values.size() == 2, "a pooling array must have 1 or 2 entries");
    return values[i % values.size()];
  }

  void check_output(const View& self, const View& pooled) {
    const Dims leading = slice(self.shape, 0, self.rank() - 2);
    planes = product(leading);
    expect_dtype(self, kFloats);
    expect_tensor(pooled, self.dtype, join(leading, shape(&Axis::output)));
  }
};

enum class Direction : uint8_t { kForward, kBackward };

struct Divisor {
  bool counts_padding = false;
  int64_t fixed = 0;
};

Kernel average(const Pooling& pooling, Divisor divisor, const Cube& cube, Direction direction,
               const View& from, const View& to) {
  expect_named_format(from);
  expect_named_format(to);
  const auto covered = [=](const Axis& axis, int64_t at) {
    const int64_t margin = divisor.counts_padding ? axis.before : 0;
    return std::min(axis.first(at) + axis.length(at), axis.input + margin) -
           std::max(axis.first(at), -margin);
  };
  return [=] {
    const Axis& rows = pooling.axes[0];
    const Axis& columns = pooling.axes[1];
    const Values values = cube.read(from);
    Values totals(to.size());
    const bool forward = direction == Direction::kForward;
    pooling.for_each_tap([&](const Tap& tap) {
      const int64_t count = divisor.fixed != 0
                                ? divisor.fixed
                                : covered(rows, tap.output / columns.output % rows.output) *
                                      covered(columns, tap.output % columns.output);
      totals[forward ? tap.output : tap.input] += values[forward ? tap.input : tap.output] / count;
    });
    to.write(totals);
  };
}

// A cube that rounds nothing, for the operators that take no cubeMathType.
Cube exact() { return {kF64, 0}; }

void expect_no_dilation(const Dims& dilation) {
  expect(dilation == Dims{1} || dilation == Dims{1, 1}, "dilation must be 1");
}

// Writes the maxima, and returns the tap of each.
std::vector<Tap> pool_maxima(const Pooling& pooling, const Values& x, const View& out) {
  constexpr Number kLowest = -std::numeric_limits<Number>::infinity();
  for (const Number value : x) fault_unless(value > kLowest, "max pooling met NaN or -Inf");
  Values best(out.size(), kLowest);
  std::vector<Tap> winners(best.size());
  pooling.for_each_tap([&](const Tap& tap) {
    if (x[tap.input] <= best[tap.output]) return;
    best[tap.output] = x[tap.input];
    winners[tap.output] = tap;
  });
  out.write(best);
  return winners;
}

// The mask keeps each winner's position in the kernel as two bytes, under a key that changes
// with the output, so that only the backward operator can make sense of it.
class Mask {
 public:
  Mask(const Pooling& pooling, const View& self, const View& mask)
      : outputs_(pooling.area(&Axis::output)) {
    expect_rank(self, 4, 4);
    const Dims plane{pooling.area(&Axis::kernel), ((outputs_ + 15) / 16 + 1) * 32};
    expect(plane[0] <= 65536, "the kernel has more than 65536 elements");
    expect_tensor(mask, kI8, join(slice(self.shape, 0, 2), plane));
    plane_bytes_ = product(plane);
  }

  void put(Values& bytes, const Tap& tap) const {
    const int64_t code = tap.kernel ^ key(tap.output);
    bytes[slot(tap.output)] = code & 0xFF;
    bytes[slot(tap.output) + 1] = code >> 8;
  }

  [[nodiscard]] int64_t get(const Values& bytes, int64_t output) const {
    const auto byte = [&](int64_t i) {
      return static_cast<int64_t>(bytes[slot(output) + i]) & 0xFF;
    };
    return (byte(0) | byte(1) << 8) ^ key(output);
  }

 private:
  [[nodiscard]] int64_t key(int64_t output) const {
    return (output % outputs_ * 40503 + 23130) & 0xFFFF;
  }
  [[nodiscard]] int64_t slot(int64_t output) const {
    return output / outputs_ * plane_bytes_ + output % outputs_ * 2;
  }

  int64_t outputs_;
  int64_t plane_bytes_ = 0;
};

}  // namespace

ACLNN(MaxPool2dWithIndices, In self, Ints kernel, Ints stride, Ints padding, Ints dilation,
      bool ceil_mode, Out out, Out indices) {
  expect_second_generation();
  expect_no_dilation(dilation);
  expect_dtype(self, kF32);
  const Pooling pooling(self, out, kernel, stride, padding, ceil_mode);
  expect_tensor(indices, kI32, out.shape);
  return [=] {
    const int64_t area = pooling.area(&Axis::input);
    Values positions;
    for (const Tap& tap : pool_maxima(pooling, self.read(), out)) {
      positions.push_back(tap.input % area);
    }
    indices.write(positions);
  };
}

ACLNN(MaxPool2dWithIndicesBackward, In gradient, In self, In indices, Ints kernel, Ints stride,
      Ints padding, Ints dilation, bool ceil_mode, Out out) {
  expect_second_generation();
  expect_no_dilation(dilation);
  expect_dtype(self, kF32);
  const Pooling pooling(self, gradient, kernel, stride, padding, ceil_mode);
  expect_tensor(indices, kI32, gradient.shape);
  expect_like(out, self);
  return [=] {
    const int64_t area = pooling.area(&Axis::input);
    const int64_t outputs = pooling.area(&Axis::output);
    const Values g = gradient.read();
    const Values positions = indices.read();
    Values totals(out.size());
    for (int64_t o = 0; o < std::ssize(g); ++o) {
      totals[o / outputs * area + checked_index(positions[o], area)] += g[o];
    }
    out.write(totals);
  };
}

ACLNN(MaxPool2dWithMask, In self, Ints kernel, Ints stride, Ints padding, Ints dilation,
      bool ceil_mode, Out out, Out indices) {
  expect_no_dilation(dilation);
  const Pooling pooling(self, out, kernel, stride, padding, ceil_mode);
  const Mask mask(pooling, self, indices);
  const Cube cube = machine().settings.first_generation ? Cube(self.dtype, 2) : exact();
  return [=] {
    Values bytes(indices.size(), -1);
    for (const Tap& tap : pool_maxima(pooling, cube.read(self), out)) mask.put(bytes, tap);
    indices.write(bytes);
  };
}

ACLNN(MaxPool2dWithMaskBackward, In gradient, In self, In indices, Ints kernel, Ints stride,
      Ints padding, Ints dilation, bool ceil_mode, Out out) {
  expect_no_dilation(dilation);
  const Pooling pooling(self, gradient, kernel, stride, padding, ceil_mode);
  const Mask mask(pooling, self, indices);
  expect_named_format(self);
  expect_like(out, self);
  return [=] {
    const Values g = gradient.read();
    const Values bytes = indices.read();
    Values totals(out.size());
    size_t routed = 0;
    pooling.for_each_tap([&](const Tap& tap) {
      if (mask.get(bytes, tap.output) != tap.kernel) return;
      totals[tap.input] += g[tap.output];
      ++routed;
    });
    fault_unless(routed == g.size(), "the mask did not come from the forward operator");
    out.write(totals);
  };
}

ACLNN(AvgPool2d, In self, Ints kernel, Ints stride, Ints padding, bool ceil_mode,
      bool counts_padding, int64_t divisor, int8_t math_type, Out out) {
  expect(math_type % 2 == 0 || machine().settings.first_generation,
         "cubeMathType must be 0 or 2 on this chip");
  return average({self, out, kernel, stride, padding, ceil_mode}, {counts_padding, divisor},
                 {self.dtype, math_type}, Direction::kForward, self, out);
}

ACLNN(AvgPool2dBackward, In gradient, In self, Ints kernel, Ints stride, Ints padding,
      bool ceil_mode, bool counts_padding, int64_t divisor, int8_t math_type, Out out) {
  expect_like(out, self);
  return average({self, gradient, kernel, stride, padding, ceil_mode}, {counts_padding, divisor},
                 {self.dtype, math_type}, Direction::kBackward, gradient, out);
}

ACLNN(AdaptiveAvgPool2d, In self, Ints size, Out out) {
  return average({self, out, size}, {}, exact(), Direction::kForward, self, out);
}

ACLNN(AdaptiveAvgPool2dBackward, In gradient, In self, Out out) {
  expect_rank(gradient, 3, 4);
  expect_like(out, self);
  const Dims size = slice(gradient.shape, gradient.rank() - 2, gradient.rank());
  return average({self, gradient, size}, {}, exact(), Direction::kBackward, gradient, out);
}

}  // namespace acl_double
