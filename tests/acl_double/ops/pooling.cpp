// Average pooling and its gradient.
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
    return std::min(axis.first(at) + axis.kernel, axis.input + margin) -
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

}  // namespace

ACLNN(AvgPool2d, In self, Ints kernel, Ints stride, Ints padding, bool ceil_mode,
      bool counts_padding, int64_t divisor, int8_t math_type, Out out) {
  expect(math_type % 2 == 0, "cubeMathType must be 0 or 2");
  return average({self, out, kernel, stride, padding, ceil_mode}, {counts_padding, divisor},
                 {self.dtype, math_type}, Direction::kForward, self, out);
}

ACLNN(AvgPool2dBackward, In gradient, In self, Ints kernel, Ints stride, Ints padding,
      bool ceil_mode, bool counts_padding, int64_t divisor, int8_t math_type, Out out) {
  expect_like(out, self);
  return average({self, gradient, kernel, stride, padding, ceil_mode}, {counts_padding, divisor},
                 {self.dtype, math_type}, Direction::kBackward, gradient, out);
}

}  // namespace acl_double
