// Matrix products.
#include "core/operator.h"

namespace acl_double {
namespace {

// Of two matrices, or with a rank of 3 of two equal batches of them.
class Product {
 public:
  Product(const View& left, const View& right, int64_t rank, int8_t math_type, const View& out)
      : left_(left), right_(right), cube_(left.dtype, math_type) {
    expect_dtype(left, kFloats);
    expect_rank(left, rank, rank);
    expect_rank(right, rank, rank);
    expect_tensor(right, left.dtype,
                  join(slice(left.shape, 0, rank - 2), {left.shape.back(), right.shape.back()}));
    expect_tensor(out, left.dtype, join(slice(left.shape, 0, rank - 1), {right.shape.back()}));
  }

  [[nodiscard]] Values compute() const {
    const Values a = cube_.read(left_);
    const Values b = cube_.read(right_);
    const int64_t rows = left_.shape[left_.rank() - 2];
    const int64_t inner = left_.shape.back();
    const int64_t columns = right_.shape.back();
    Values values(left_.size() / inner * columns);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const Number* row = &a[i / columns * inner];
      const Number* column = &b[i / (rows * columns) * inner * columns + i % columns];
      Number total = 0;
      for (int64_t k = 0; k < inner; ++k) total += row[k] * column[k * columns];
      values[i] = total;
    }
    return values;
  }

 private:
  View left_;
  View right_;
  Cube cube_;
};

}  // namespace

ACLNN(Mm, In self, In other, Out out, int8_t math_type) {
  return
      [out, matrices = Product(self, other, 2, math_type, out)] { out.write(matrices.compute()); };
}

ACLNN(BatchMatMul, In self, In other, Out out, int8_t math_type) {
  return
      [out, matrices = Product(self, other, 3, math_type, out)] { out.write(matrices.compute()); };
}

ACLNN(Addmm, In self, In left, In right, Value beta, Value alpha, Out out, int8_t math_type) {
  expect_rank(self, 1, 2);
  expect_tensor(out, self.dtype, broadcast(self.shape, out.shape));
  const Product matrices(left, right, 2, math_type, out);
  return [=] {
    Values values = matrices.compute();
    const Values bias = self.read_broadcast(out.shape);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = alpha.value * values[i] + (beta.value == 0 ? 0 : beta.value * bias[i]);
    }
    out.write(values);
  };
}

}  // namespace acl_double
