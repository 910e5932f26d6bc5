// Reductions over axes, and the operators that rank the values along one axis.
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

// Writes the first `k` of each line in ranked order. NaN counts as the largest value, except that
// it comes first either way when `nan_wins`.
Kernel rank_lines(const View& self, int64_t axis, int64_t k, bool largest, bool nan_wins,
                  const View& values_out, const View& indices_out) {
  return [=] {
    const Values values = self.read();
    const Lines lines(self.shape, axis);
    Lines ranked = lines;
    ranked.length = k;
    Values best(lines.count * k);
    Values indices(best.size());
    Dims order(lines.length);
    for (int64_t line = 0; line < lines.count; ++line) {
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t i, int64_t j) {
        const Number a = values[lines.at(line, i)];
        const Number b = values[lines.at(line, j)];
        if (std::isnan(a) != std::isnan(b)) return std::isnan(a) == (largest || nan_wins);
        if (a < b || a > b) return (a > b) == largest;
        return machine().settings.ties_go_last ? i > j : i < j;
      });
      for (int64_t place = 0; place < k; ++place) {
        best[ranked.at(line, place)] = values[lines.at(line, order[place])];
        indices[ranked.at(line, place)] = order[place];
      }
    }
    values_out.write(best);
    indices_out.write(indices);
  };
}

Kernel extreme(const View& self, DTypes allowed, int64_t dim, bool keep, bool largest,
               const View& values, const View& indices) {
  expect_dtype(self, allowed);
  expect_dtype(indices, kIndices);
  reduced_shape(self, {dim}, keep, indices);
  expect_tensor(values, self.dtype, indices.shape);
  return rank_lines(self, wrap_axis(dim, self.rank()), 1, largest, true, values, indices);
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

ACLNN(All, In self, Ints dims, bool keep, Out out) {
  expect_dtype(self, kBool);
  return reduce(self, dims, keep, kBool, out, {1, [](Number a, Number b) { return a * b; }});
}

ACLNN(Any, In self, Ints dims, bool keep, Out out) {
  return reduce(self, dims, keep, kBool, out, {0, add});
}

ACLNN(MaxDim, In self, int64_t dim, bool keep, Out out, Out indices) {
  return extreme(self, kFloats, dim, keep, true, out, indices);
}

ACLNN(ArgMax, In self, int64_t dim, bool keep, Out out) {
  return extreme(self, kF32 | kF16, dim, keep, true, {}, out);
}

ACLNN(ArgMin, In self, int64_t dim, bool keep, Out out) {
  return extreme(self, kAll - kBool, dim, keep, false, {}, out);
}

ACLNN(Topk, In self, int64_t k, int64_t dim, bool largest, bool sorted, Out values, Out indices) {
  expect_dtype(self, kAll - kBool);
  expect(sorted, "only sorted = true is supported");
  const int64_t axis = wrap_axis(dim, self.rank());
  expect(k > 0 && k <= Lines(self.shape, axis).length, "k must be 1 to the size of the axis");
  Dims shape = self.shape;
  if (!shape.empty()) shape[axis] = k;
  expect_tensor(values, self.dtype, shape);
  expect_tensor(indices, kI64, shape);
  return rank_lines(self, axis, k, largest, false, values, indices);
}

}  // namespace acl_double
