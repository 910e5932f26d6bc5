// Operators that create, convert, select or rearrange values without arithmetic.
#include <algorithm>
#include <cmath>

#include "core/operator.h"

namespace acl_double {
namespace {

Kernel fill(const View& target, Number value) {
  return [=] { target.write(Values(target.size(), value)); };
}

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

ACLNN(InplaceFillScalar, InOut self, Value value) { return fill(self, value.value); }

ACLNN(InplaceZero, InOut self) {
  expect_dtype(self, kAll - kBool);
  return fill(self, 0);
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

ACLNN(InplaceMaskedFillScalar, InOut self, In mask, Value value) {
  expect_dtype(mask, kBool);
  expect_tensor(self, kFloats | kI8 | kIndices | kBool, broadcast(self.shape, mask.shape));
  return [=] {
    Values values = self.read();
    const Values chosen = mask.read_broadcast(self.shape);
    for (size_t i = 0; i < values.size(); ++i) {
      if (chosen[i] != 0) values[i] = value.value;
    }
    self.write(values);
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

// The pairs start from the last axis, and a negative entry crops.
ACLNN(ConstantPadNd, In self, Ints pad, Value value, Out out) {
  expect_dtype(self, kAll - kBool);
  expect(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * self.rank(),
         "pad must hold at most one pair for each axis");
  Dims shape = self.shape;
  View kept = self;
  int64_t start = 0;
  for (int64_t pair = 0; 2 * pair < std::ssize(pad); ++pair) {
    const int64_t axis = self.rank() - 1 - pair;
    const int64_t before = pad[2 * pair];
    const int64_t after = pad[2 * pair + 1];
    shape[axis] += before + after;
    kept.shape[axis] += std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    kept.offset -= std::min<int64_t>(before, 0) * self.strides[axis];
    start += std::max<int64_t>(before, 0) * contiguous_strides(shape)[axis];
    expect(kept.shape[axis] >= 0, "pad crops more than the axis holds");
  }
  expect_tensor(out, self.dtype, shape);
  return [=] {
    Values values(out.size(), value.value);
    place(values, out.shape, kept.read(), kept.shape, start);
    out.write(values);
  };
}

ACLNN(OneHot, In self, int classes, In on, In off, int64_t axis, Out out) {
  expect_dtype(self, kIndices);
  expect_rank(self, 1, 7);
  expect(axis >= -1 && axis <= self.rank(), "axis must be -1 to the input's rank");
  const int64_t position = axis == -1 ? self.rank() : axis;
  Dims shape = self.shape;
  shape.insert(shape.begin() + position, classes);
  expect_tensor(out, kF32 | kF16 | kIndices, shape);
  expect(on.size() == 1 && off.size() == 1 && on.dtype == out.dtype && off.dtype == out.dtype,
         "onValue and offValue must each hold one element of the output's dtype");
  return [=] {
    const Lines lines(out.shape, position);
    const Values indices = self.read();
    const Number hot = on.read()[0];
    Values values(out.size(), off.read()[0]);
    for (int64_t line = 0; line < lines.count; ++line) {
      if (indices[line] < classes) {
        values[lines.at(line, checked_index(indices[line], classes))] = hot;
      }
    }
    out.write(values);
  };
}

}  // namespace acl_double
