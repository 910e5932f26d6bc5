// Reductions over axes, and the operators that work along one axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/operator.h"

namespace acl_double {
namespace {

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();

struct Fold {
  Number start;
  Number (*step)(Number total, Number value);
  bool averages = false;
};

Number add(Number total, Number value) { return total + value; }

Dims axes_or_all(const Dims& axes, const View& self) {
  return axes.empty() ? offsets({self.rank()}, {1}) : axes;
}

// Checks the output's shape, and returns the input's with the reduced axes set to 1.
Dims reduced_shape(const View& self, const Dims& dims, bool keep, const View& out) {
  expect(!dims.empty() || self.rank() == 0, "this operator gives an empty list of axes no meaning");
  const Dims axes = wrap_axes(dims, self.rank());
  Dims kept;
  Dims dropped;
  for (int64_t axis = 0; axis < self.rank(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    kept.push_back(reduced ? 1 : self.shape[axis]);
    if (!reduced) dropped.push_back(self.shape[axis]);
  }
  expect_shape(out, keep ? kept : dropped);
  return kept;
}

Kernel reduce(const View& self, const Dims& dims, bool keep, DType dtype, const View& out,
              Fold fold) {
  expect_dtype(out, dtype);
  const Dims kept = reduced_shape(self, dims, keep, out);
  return [=] {
    const Values values = self.read();
    const Dims targets = broadcast_sources(kept, self.shape);
    Values totals(out.size(), fold.start);
    for (size_t i = 0; i < values.size(); ++i) {
      totals[targets[i]] = fold.step(totals[targets[i]], convert(values[i], dtype));
    }
    if (fold.averages) {
      for (Number& total : totals) total /= static_cast<Number>(values.size()) / totals.size();
    }
    out.write(totals);
  };
}

}  // namespace

ACLNN(ReduceSum, In self, Ints dims, bool keep, DType dtype, Out out) {
  return reduce(self, axes_or_all(dims, self), keep, dtype, out, {0, add});
}

ACLNN(Mean, In self, Ints dims, bool keep, DType dtype, Out out) {
  expect_dtype(self, kAll - kBool);
  return reduce(self, dims, keep, dtype, out, {0, add, true});
}

ACLNN(Amax, In self, Ints dims, bool keep, Out out) {
  Kernel kernel =
      reduce(self, axes_or_all(dims, self), keep, self.dtype, out,
             {-kInfinity, [](Number a, Number b) { return std::isnan(a) || a > b ? a : b; }});
  // An empty input succeeds and leaves the output unwritten.
  if (self.size() == 0) kernel = [] {};
  return kernel;
}

ACLNN(Amin, In self, Ints dims, bool keep, Out out) {
  return reduce(self, dims, keep, self.dtype, out,
                {kInfinity, [](Number a, Number b) { return std::isnan(a) || a < b ? a : b; }});
}

ACLNN(Cumsum, In self, int64_t dim, DType dtype, Out out) {
  expect_dtype(self, kAll - kBool);
  expect_tensor(out, dtype, self.shape);
  note_processor(dtype, kFloats | kI32);
  const Lines lines(self.shape, wrap_axis(dim, self.rank()));
  return [=] {
    Values values = self.read();
    for (int64_t line = 0; line < lines.count; ++line) {
      Number total = 0;
      for (const int64_t i : offsets({lines.length}, {lines.inner}, lines.at(line, 0))) {
        total += convert(values[i], dtype);
        values[i] = total = category(dtype) == Category::kFloat ? total : convert(total, dtype);
      }
    }
    out.write(values);
  };
}

// Where NaN goes is not known, nor whether -0 equals 0. Unless stable, ties come in reverse.
ACLNN(Sort, In self, bool stable, int64_t dim, bool descending, Out sorted, Out indices) {
  expect_dtype(self, kF32 | kF16 | kIntegers);
  expect_like(sorted, self);
  expect_tensor(indices, kI64, self.shape);
  note_processor(self.dtype, kFloats);
  const Lines lines(self.shape, wrap_axis(dim, self.rank()));
  return [=] {
    const Values values = self.read();
    for (const Number value : values) {
      fault_unless(!std::isnan(value) && (value != 0 || !std::signbit(value)),
                   "a sort met NaN or -0");
    }
    Dims sources(values.size());
    Values positions(values.size());
    Dims order(lines.length);
    for (int64_t line = 0; line < lines.count; ++line) {
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, [&](int64_t i, int64_t j) {
        const Number a = values[lines.at(line, i)];
        const Number b = values[lines.at(line, j)];
        if (a != b) return (a > b) == descending;
        return stable ? i < j : i > j;
      });
      for (int64_t place = 0; place < lines.length; ++place) {
        sources[lines.at(line, place)] = lines.at(line, order[place]);
        positions[lines.at(line, place)] = order[place];
      }
    }
    sorted.write(take(values, sources));
    indices.write(positions);
  };
}

}  // namespace acl_double
