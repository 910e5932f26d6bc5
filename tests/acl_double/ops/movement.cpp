// Operators that create, convert, select or rearrange values without arithmetic.
#include <algorithm>
#include <cmath>

#include "core/operator.h"

namespace acl_double {
namespace {

// Copies `block` into `values`, a contiguous array of `shape`, with its corner at `start`.
void place(Values& values, const Dims& shape, const Values& block, const Dims& block_shape,
           int64_t start) {
  const Dims positions = offsets(block_shape, contiguous_strides(shape), start);
  for (size_t i = 0; i < positions.size(); ++i) values[positions[i]] = block[i];
}

}  // namespace

ACLNN(Cast, In self, DType dtype, Out out) {
  expect_tensor(out, dtype, self.shape);
  expect(self.dtype != kBool || self.contiguous(), "a bool input must be contiguous");
  return [=] {
    const Values values = self.read();
    if (self.dtype == kI32 && dtype == kI8) {
      for (const Number value : values) {
        fault_unless(value > -2048 && value < 1920, "int32 to int8 is inexact for this value");
      }
    }
    out.write(values);
  };
}

ACLNN(InplaceCopy, InOut self, In source) {
  expect_shape(self, broadcast(self.shape, source.shape));
  return [=] { self.write(source.read_broadcast(self.shape)); };
}

ACLNN(InplaceFillScalar, InOut self, Value value) {
  return [=] { self.write(Values(self.size(), value.value)); };
}

ACLNN(Arange, Value start, Value end, Value step, Out out) {
  const double span = static_cast<double>(end.value - start.value);
  const double steps = std::ceil(span / static_cast<double>(step.value));
  expect(std::isfinite(steps) && steps > 0, "step must lead from start to end");
  expect_tensor(out, kFloats | kF64 | kIndices, {static_cast<int64_t>(steps)});
  return [=] {
    Values values(out.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = start.value + step.value * i;
    out.write(values);
  };
}

ACLNN(SWhere, In condition, In self, In other, Out out) {
  expect_dtype(condition, kBool | kU8);
  expect_tensor(out, promote(self.dtype, other.dtype),
                broadcast(condition.shape, broadcast(self.shape, other.shape)));
  return [=] {
    Values values = self.read_broadcast(out.shape);
    const Values others = other.read_broadcast(out.shape);
    const Values chosen = condition.read_broadcast(out.shape);
    for (size_t i = 0; i < values.size(); ++i) {
      if (chosen[i] == 0) values[i] = others[i];
    }
    out.write(values);
  };
}

ACLNN(Cat, Tensors tensors, int64_t dim, Out out) {
  expect_rank(out, 1, 8);
  const int64_t axis = wrap_axis(dim, out.rank());
  int64_t length = 0;
  for (const View& part : tensors) {
    expect_rank(part, out.rank(), out.rank());
    Dims shape = out.shape;
    shape[axis] = part.shape[axis];
    expect_tensor(part, out.dtype, shape);
    length += part.shape[axis];
  }
  expect(length == out.shape[axis], "the inputs do not add up to the output");
  return [=] {
    Values values(out.size());
    int64_t start = 0;
    for (const View& part : tensors) {
      place(values, out.shape, part.read(), part.shape, start);
      start += part.shape[axis] * contiguous_strides(out.shape)[axis];
    }
    out.write(values);
  };
}

ACLNN(Flip, In self, Ints dims, Out out) {
  expect_like(out, self);
  View flipped = self;
  for (const int64_t axis : wrap_axes(dims, self.rank())) {
    flipped.offset += (self.shape[axis] - 1) * self.strides[axis];
    flipped.strides[axis] = -self.strides[axis];
  }
  return [=] { out.write(flipped.read()); };
}

ACLNN(Triu, In self, int64_t diagonal, Out out) {
  expect_rank(self, 2, 8);
  expect_like(out, self);
  return [=] {
    const int64_t rows = self.shape[self.rank() - 2];
    const int64_t columns = self.shape.back();
    Values values = self.read();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i % columns - i / columns % rows < diagonal) values[i] = 0;
    }
    out.write(values);
  };
}

}  // namespace acl_double
