// Gathers and scatters. Each way of indexing is one Selection, which serves both directions.
#include "core/operator.h"

namespace acl_double {
namespace {

struct Selection {
  Dims shape;
  // The flat position in the indexed tensor of each selected element; reads the index tensor.
  std::function<Dims()> positions;
};

// Whole slices along one axis.
Selection slices(const View& self, int64_t dim, const View& index) {
  expect_rank(index, 0, 1);
  expect_dtype(index, kIndices);
  expect_rank(self, 1, 8);
  const int64_t axis = wrap_axis(dim, self.rank());
  const Lines lines(self.shape, axis);
  const auto positions = [=] {
    const Values indices = index.read();
    Dims found;
    for (int64_t first = 0; first < lines.count; first += lines.inner) {
      for (const Number chosen : indices) {
        const int64_t start = lines.at(first, checked_index(chosen, lines.length));
        for (int64_t i = 0; i < lines.inner; ++i) found.push_back(start + i);
      }
    }
    return found;
  };
  Dims shape = self.shape;
  shape[axis] = index.size();
  return {shape, positions};
}

// One element for each index, which replaces its coordinate along one axis.
Selection elements(const View& self, int64_t dim, const View& index) {
  expect_dtype(index, kIndices);
  expect_rank(index, self.rank(), self.rank());
  const int64_t axis = wrap_axis(dim, self.rank());
  Dims strides = contiguous_strides(self.shape);
  for (int64_t other = 0; other < self.rank(); ++other) {
    expect(other == axis || index.shape[other] <= self.shape[other], "index is larger than self");
    if (other == axis) strides[other] = 0;
  }
  const Lines lines(self.shape, axis);
  return {index.shape, [=] {
            const Values indices = index.read();
            Dims found = offsets(index.shape, strides);
            for (size_t i = 0; i < found.size(); ++i) {
              found[i] += checked_index(indices[i], lines.length) * lines.inner;
            }
            return found;
          }};
}

Kernel gather(const View& self, DTypes allowed, const Selection& selection, const View& out) {
  expect_dtype(self, allowed);
  expect_tensor(out, self.dtype, selection.shape);
  return [=] { out.write(take(self.read(), selection.positions())); };
}

}  // namespace

ACLNN(IndexSelect, In self, int64_t dim, In index, Out out) {
  return gather(self, kAll, slices(self, dim, index), out);
}

ACLNN(Gather, In self, int64_t dim, In index, Out out) {
  return gather(self, kAll - kI16, elements(self, dim, index), out);
}

ACLNN(IndexAdd, In self, int64_t dim, In index, In source, Value alpha, Out out) {
  constexpr DTypes kOnAiCore = kFloats | kI32 | kI16;
  const Selection selection = slices(self, dim, index);
  expect_like(out, self);
  expect_tensor(source, self.dtype, selection.shape);
  if (self.dtype != kBool) expect_converts(alpha.dtype, self.dtype);
  const bool adds_in_place = note_processor(self.dtype, kOnAiCore) && self.contiguous();
  const Unordered sums;
  return [=] {
    if (source.size() == 0) return;
    Values values = self.read();
    const Values changes = source.read();
    const Dims positions = selection.positions();
    for (size_t i = 0; i < positions.size(); ++i) values[positions[i]] += alpha.value * changes[i];
    sums.write(out, values);
    if (adds_in_place) sums.write(self, values);
  };
}

}  // namespace acl_double
