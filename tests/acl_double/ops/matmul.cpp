// Matrix products.
#include <algorithm>

#include "core/operator.h"

namespace acl_double {
namespace {

// NumPy's matmul: a vector is one row on the left and one column on the right.
class Product {
 public:
  Product(const View& left, const View& right, int8_t math_type, const View& out)
      : left_(left), right_(right), cube_(left.dtype, math_type) {
    expect_dtype(left, kFloats);
    expect_dtype(right, left.dtype);
    expect_rank(left, 1, 6);
    expect_rank(right, 1, 6);
    batch_ = broadcast(batch_of(left), batch_of(right));
    Dims shape = batch_;
    if (left.rank() > 1) shape.push_back(rows_ = left.shape[left.rank() - 2]);
    if (right.rank() > 1) shape.push_back(columns_ = right.shape.back());
    expect(left.shape.back() == right.shape[std::max<int64_t>(right.rank() - 2, 0)],
           "the inner sizes must agree");
    expect_tensor(out, left.dtype, shape);
  }

  [[nodiscard]] Values compute() const {
    const Values a = cube_.read(left_);
    const Values b = cube_.read(right_);
    const Dims left_matrices = broadcast_sources(batch_of(left_), batch_);
    const Dims right_matrices = broadcast_sources(batch_of(right_), batch_);
    const int64_t inner = left_.shape.back();
    Values values;
    for (size_t matrix = 0; matrix < left_matrices.size(); ++matrix) {
      for (int64_t i = 0; i < rows_ * columns_; ++i) {
        const Number* row = &a[(left_matrices[matrix] * rows_ + i / columns_) * inner];
        const Number* column = &b[right_matrices[matrix] * inner * columns_ + i % columns_];
        Number total = 0;
        for (int64_t k = 0; k < inner; ++k) total += row[k] * column[k * columns_];
        values.push_back(total);
      }
    }
    return values;
  }

 private:
  static Dims batch_of(const View& view) { return slice(view.shape, 0, view.rank() - 2); }

  View left_;
  View right_;
  Cube cube_;
  Dims batch_;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
};

Kernel multiply(const View& left, const View& right, int8_t math_type, const View& out) {
  return [out, matrices = Product(left, right, math_type, out)] { out.write(matrices.compute()); };
}

void expect_ranks(const View& left, const View& right, int64_t rank) {
  expect_rank(left, rank, rank);
  expect_rank(right, rank, rank);
}

}  // namespace

ACLNN(Matmul, In self, In other, Out out, int8_t math_type) {
  return multiply(self, other, math_type, out);
}

ACLNN(Mm, In self, In other, Out out, int8_t math_type) {
  expect_ranks(self, other, 2);
  return multiply(self, other, math_type, out);
}

ACLNN(BatchMatMul, In self, In other, Out out, int8_t math_type) {
  expect_ranks(self, other, 3);
  return multiply(self, other, math_type, out);
}

ACLNN(Addmm, In self, In left, In right, Value beta, Value alpha, Out out, int8_t math_type) {
  expect_ranks(left, right, 2);
  expect_rank(self, 1, 2);
  expect_tensor(out, self.dtype, broadcast(self.shape, out.shape));
  const Product matrices(left, right, math_type, out);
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
