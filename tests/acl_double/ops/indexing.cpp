// Gathers and scatters. Each way of indexing is one Selection, which serves both directions.
#include "core/operator.h"

namespace acl_double {
namespace {

struct Selection {
  Dims shape;
  // The flat position in the indexed tensor of each selected element; reads the index tensor.
  std::function<Dims()> positions;
};

// Whole slices along one axis, which `index_shape` replaces.
Selection slices(const View& self, int64_t dim, const View& index, const Dims& index_shape) {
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
  return {
      join(join(slice(self.shape, 0, axis), index_shape), slice(self.shape, axis + 1, self.rank())),
      positions};
}

Selection listed_slices(const View& self, int64_t dim, const View& index) {
  expect_rank(index, 0, 1);
  return slices(self, dim, index, {index.size()});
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

// Slices named by the tuples of leading coordinates in the last axis of `index`.
Selection coordinates(const View& self, const View& index, bool wraps) {
  expect_dtype(index, kIndices);
  expect_rank(index, 1, 8);
  const int64_t depth = index.shape.back();
  expect(depth <= self.rank(), "the index tuples are longer than the rank");
  const Dims tail = slice(self.shape, depth, self.rank());
  return {join(slice(index.shape, 0, index.rank() - 1), tail), [=] {
            const Values indices = index.read();
            const int64_t width = product(tail);
            Dims found;
            for (size_t tuple = 0; tuple < indices.size(); tuple += depth) {
              int64_t row = 0;
              for (int64_t axis = 0; axis < depth; ++axis) {
                const Number chosen = indices[tuple + axis];
                const int64_t size = self.shape[axis];
                row =
                    row * size + checked_index(wraps && chosen < 0 ? chosen + size : chosen, size);
              }
              for (int64_t i = 0; i < width; ++i) found.push_back(row * width + i);
            }
            return found;
          }};
}

Kernel gather(const View& self, DTypes allowed, const Selection& selection, const View& out) {
  expect_dtype(self, allowed);
  expect_tensor(out, self.dtype, selection.shape);
  return [=] { out.write(take(self.read(), selection.positions())); };
}

enum class Combine : uint8_t { kOverwrite, kAdd };

Kernel scatter(const View& self, DTypes allowed, const Selection& selection, const View& updates,
               const View& out, Combine combine, Number scale = 1) {
  expect_dtype(self, allowed);
  expect_like(out, self);
  expect_tensor(updates, self.dtype, selection.shape);
  return [=] {
    Values values = self.read();
    const Values changes = updates.read();
    const Dims positions = selection.positions();
    for (size_t i = 0; i < positions.size(); ++i) {
      Number& value = values[positions[i]];
      value = combine == Combine::kAdd ? value + scale * changes[i] : changes[i];
    }
    out.write(values);
  };
}

}  // namespace

ACLNN(IndexSelect, In self, int64_t dim, In index, Out out) {
  return gather(self, kAll, listed_slices(self, dim, index), out);
}

ACLNN(Gather, In self, int64_t dim, In index, Out out) {
  return gather(self, kAll - kI16, elements(self, dim, index), out);
}

ACLNN(GatherV2, In self, int64_t dim, In index, Out out) {
  return gather(self, kAll, slices(self, dim, index, index.shape), out);
}

ACLNN(GatherNd, In self, In indices, bool negative_indices, Out out) {
  return gather(self, kAll - kF64 - kI16, coordinates(self, indices, negative_indices), out);
}

ACLNN(Embedding, In weight, In indices, Out out) {
  expect_rank(weight, 2, 2);
  return gather(weight, kAll, slices(weight, 0, indices, indices.shape), out);
}

ACLNN(EmbeddingDenseBackward, In gradient, In indices, uint64_t rows, uint64_t padding_row,
      bool scale_by_frequency, Out out) {
  expect_rank(gradient, 1, 8);
  const int64_t width = gradient.shape.back();
  expect_tensor(out, gradient.dtype, {static_cast<int64_t>(rows), width});
  const Selection selection = slices(out, 0, indices, indices.shape);
  expect_tensor(gradient, kFloats, selection.shape);
  return [=] {
    const Values changes = gradient.read();
    const Dims positions = selection.positions();
    Values totals(out.size());
    Dims hits(out.size());
    for (const int64_t position : positions) ++hits[position];
    for (size_t i = 0; i < positions.size(); ++i) {
      if (static_cast<uint64_t>(positions[i] / width) == padding_row) continue;
      totals[positions[i]] += scale_by_frequency ? changes[i] / hits[positions[i]] : changes[i];
    }
    out.write(totals);
  };
}

ACLNN(ScatterNd, In data, In indices, In updates, Out out) {
  return scatter(data, kFloats | kBool, coordinates(data, indices, false), updates, out,
                 Combine::kOverwrite);
}

ACLNN(ScatterNdUpdate, InOut variable, In indices, In updates) {
  expect_rank(indices, 2, 8);
  expect(indices.shape.back() <= 7, "the index tuples must have 1 to 7 entries");
  return scatter(variable, kFloats | kI64 | kBool, coordinates(variable, indices, false), updates,
                 variable, Combine::kOverwrite);
}

ACLNN(ScatterAdd, In self, int64_t dim, In index, In source, Out out) {
  expect(source.contiguous(), "src must be contiguous");
  expect_rank(source, index.rank(), index.rank());
  View used = source;
  for (int64_t axis = 0; axis < index.rank(); ++axis) {
    expect(index.shape[axis] <= source.shape[axis], "index is larger than src");
    used.shape[axis] = index.shape[axis];
  }
  return scatter(self, kF32 | kF16 | kI8 | kU8 | kI32, elements(self, dim, index), used, out,
                 Combine::kAdd);
}

ACLNN(IndexAdd, In self, int64_t dim, In index, In source, Value alpha, Out out) {
  if (self.dtype != kBool) expect_converts(alpha.dtype, self.dtype);
  return scatter(self, kAll, listed_slices(self, dim, index), source, out, Combine::kAdd,
                 alpha.value);
}

}  // namespace acl_double
