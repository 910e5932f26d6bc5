#include "sporeling/ops/linalg.h"

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/complex.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/view.h"

namespace sporeling {
namespace {

using detail::batch_of;
using detail::with_batch;
using Form = op::Solve::Form;

void require_matrices(std::string_view op, const Tensor& a) {
  detail::require_floating(op, "x", a);
  if (a.rank() < 2) fail<ValueError>(op, "a matrix needs 2 axes, but got shape ", a.shape());
}

void require_square(std::string_view op, const Tensor& a) {
  require_matrices(op, a);
  if (a.size(-1) != a.size(-2)) {
    fail<ValueError>(op, "the matrices must be square, but got shape ", a.shape());
  }
}

Shape joined(Shape batch, std::initializer_list<int64_t> sizes) {
  batch.append(sizes.begin(), sizes.end());
  return batch;
}

TensorSpec batch_like(const Tensor& a, std::initializer_list<int64_t> sizes) {
  return {joined(batch_of(a), sizes), a.dtype()};
}

int64_t smaller_side(const Tensor& a) { return std::min(a.size(-2), a.size(-1)); }

/// How far each position of a square matrix is below the diagonal.
Tensor depth(const Tensor& square) {
  const Tensor positions = arange(0, square.size(-1), 1, DType::Int64, square.device());
  return unsqueeze(positions, 1) - positions;
}

Tensor identity_like(const Tensor& square) { return cast(depth(square) == 0, square.dtype()); }

/// The symmetric matrix that has the lower triangle of `square`.
Tensor mirrored(const Tensor& square) {
  return where(depth(square) >= 0, square, transpose(square));
}

Tensor symmetric_part(const Tensor& square) { return (square + transpose(square)) * 0.5; }

Tensor divided_or_zero(const Tensor& x, const Tensor& divisor) {
  return where(divisor == 0, 0, x / where(divisor == 0, 1, divisor));
}

Tensor solve_as(Form form, const Tensor& a, const Tensor& b) {
  require_square(op::Solve::kName, a);
  require_matrices(op::Solve::kName, b);
  const Shape batch = broadcast_shapes(op::Solve::kName, batch_of(a), batch_of(b));
  return detail::compute(op::Solve{.form = form}, {with_batch(a, batch), with_batch(b, batch)});
}

/// The orthonormal columns of `basis`, and more that make it square.
Tensor completed(const Tensor& basis) {
  const Tensors factors = detail::apply(op::Qr{.complete = true}, {stop_gradient(basis)});
  return concat(std::array{basis, factors[1]}, -1);
}

}  // namespace

namespace op {

TensorSpecs Cholesky::infer(TensorSpan inputs) {
  require_square(kName, inputs[0]);
  return {{inputs[0].shape(), inputs[0].dtype()}};
}

Tensors Cholesky::backward(Backward& b) {
  const Tensor upper = transpose(b.output());
  const Tensor half_solved = solve_as(Form::Upper, upper, mirrored(matmul(upper, b.grad())));
  return {solve_as(Form::Upper, upper, transpose(half_solved)) * 0.5};
}

TensorSpecs Solve::infer(TensorSpan inputs) {
  detail::require_same_dtype(kName, inputs[0], inputs[1]);
  if (inputs[0].size(-2) != inputs[1].size(-2)) {
    fail<ValueError>(kName, "both sides must have as many rows, but got shapes ", inputs[0].shape(),
                     " and ", inputs[1].shape());
  }
  return {{inputs[1].shape(), inputs[1].dtype()}};
}

Tensors Solve::backward(Backward& b) const {
  const bool triangular = form == Form::Lower || form == Form::Upper;
  const Form opposite = form == Form::Lower ? Form::Upper : Form::Lower;
  const Tensor to_rhs =
      solve_as(triangular ? opposite : Form::Unchecked, transpose(b.input(0)), b.grad());
  return if_needed(
      b,
      [&] {
        Tensor dense = -matmul(to_rhs, b.output(), false, true);
        if (!triangular) return dense;
        return where(form == Form::Lower ? depth(dense) >= 0 : depth(dense) <= 0, dense, 0);
      },
      [&] { return to_rhs; });
}

TensorSpecs LogDeterminant::infer(TensorSpan inputs) {
  require_square(kName, inputs[0]);
  return {batch_like(inputs[0], {}), batch_like(inputs[0], {})};
}

Tensors LogDeterminant::backward(Backward& b) {
  const Tensor a = b.input();
  const Tensor scale = reshape(b.grad(), joined(batch_of(a), {1, 1}));
  return {scale * solve_as(Form::Unchecked, transpose(a), identity_like(a))};
}

TensorSpecs Qr::infer(TensorSpan inputs) const {
  const Tensor& a = inputs[0];
  require_matrices(kName, a);
  const int64_t m = a.size(-2);
  const int64_t k = smaller_side(a);
  return {batch_like(a, {m + a.size(-1), k}), batch_like(a, {m, complete ? m - k : 0})};
}

Tensors Qr::backward(Backward& b) {
  // The first k columns of the input determine Q, and the others are Q times theirs of R.
  const Shape shape = b.info(0).shape;
  const int64_t k = b.grad().size(-1);
  const Dims rows = {shape[shape.size() - 2], k, shape.back() - k};
  const Tensors factors = split(b.output(), rows, -2);
  const Tensors arriving = split(b.grad(), rows, -2);
  const Tensor& q = factors[0];
  const Tensor r = transpose(factors[1]);
  const Tensor to_q = arriving[0] + matmul(q, matmul(factors[2], arriving[2], true));
  const Tensor turn = mirrored(matmul(r, arriving[1]) - matmul(to_q, q, true));
  const Tensor leading = solve_as(Form::Upper, r, transpose(to_q + matmul(q, turn)));
  return {concat(std::array{transpose(leading), matmul(q, arriving[2], false, true)}, -1)};
}

TensorSpecs Householder::infer(TensorSpan inputs) {
  const Tensor& a = inputs[0];
  require_matrices(kName, a);
  return {{a.shape(), a.dtype()}, batch_like(a, {smaller_side(a)})};
}

Tensors Householder::backward(Backward& /*b*/) {
  fail<Error>(kName, "there is no gradient; 'qr' has one");
}

TensorSpecs Svd::infer(TensorSpan inputs) {
  const Tensor& a = inputs[0];
  require_matrices(kName, a);
  return {batch_like(a, {1 + a.size(-2) + a.size(-1), smaller_side(a)})};
}

Tensors Svd::backward(Backward& b) {
  const Shape shape = b.info(0).shape;
  const Dims rows = {1, shape[shape.size() - 2], shape.back()};
  const Tensors factors = split(b.output(), rows, -2);
  const Tensors arriving = split(b.grad(), rows, -2);
  const Tensor& s = factors[0];
  const Tensor& u = factors[1];
  const Tensor& v = factors[2];
  const Tensor within_u = matmul(u, arriving[1], true);
  const Tensor within_v = matmul(v, arriving[2], true);
  const Tensor turns =
      (within_u - transpose(within_u)) * s + transpose(s) * (within_v - transpose(within_v));
  const Tensor core = divided_or_zero(turns, (s - transpose(s)) * (s + transpose(s))) +
                      identity_like(turns) * arriving[0];
  const Tensor beyond_u = divided_or_zero(arriving[1] - matmul(u, within_u), s);
  const Tensor beyond_v = divided_or_zero(arriving[2] - matmul(v, within_v), s);
  return {matmul(matmul(u, core) + beyond_u, v, false, true) + matmul(u, beyond_v, false, true)};
}

TensorSpecs Eigh::infer(TensorSpan inputs) {
  const Tensor& a = inputs[0];
  require_square(kName, a);
  return {batch_like(a, {1 + a.size(-1), a.size(-1)})};
}

Tensors Eigh::backward(Backward& b) {
  const Dims rows = {1, b.grad().size(-1)};
  const Tensors factors = split(b.output(), rows, -2);
  const Tensors arriving = split(b.grad(), rows, -2);
  const Tensor& v = factors[1];
  const Tensor turns = matmul(v, arriving[1], true);
  const Tensor core = divided_or_zero(turns, factors[0] - transpose(factors[0])) +
                      identity_like(turns) * arriving[0];
  return {matmul(matmul(v, symmetric_part(core)), v, false, true)};
}

TensorSpecs Eig::infer(TensorSpan inputs) {
  const Tensor& a = inputs[0];
  require_square(kName, a);
  const TensorSpec part = batch_like(a, {1 + a.size(-1), a.size(-1)});
  return {part, part};
}

Tensors Eig::backward(Backward& /*b*/) { fail<Error>(kName, "there is no gradient"); }

}  // namespace op

Tensor cholesky(const Tensor& a) { return detail::compute(op::Cholesky{}, {a}); }

Tensors eigh(const Tensor& a) {
  const Tensor stacked = detail::compute(op::Eigh{}, {a});
  return {select(stacked, -2, 0), narrow(stacked, -2, 1, a.size(-1))};
}

Tensors eig(const Tensor& a) {
  const Tensors parts = detail::apply(op::Eig{}, {real(a), imag(a)});
  const Tensor stacked = make_complex(parts[0], parts[1]);
  return {select(stacked, -2, 0), narrow(stacked, -2, 1, a.size(-1))};
}

Tensor solve(const Tensor& a, const Tensor& b) { return solve_as(Form::General, a, b); }

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool lower) {
  return solve_as(lower ? Form::Lower : Form::Upper, a, b);
}

Tensor inverse(const Tensor& a) {
  require_square("MatrixInverse", a);
  return solve(a, identity_like(a));
}

Tensors slogdet(const Tensor& a) {
  const Tensors results = detail::apply(op::LogDeterminant{}, {a});
  return {results[1], results[0]};
}

Tensors qr(const Tensor& a, bool complete) {
  const Tensors results = detail::apply(op::Qr{.complete = complete}, {a});
  const Tensors factors = split(results[0], {a.size(-2), a.size(-1)}, -2);
  const Tensor no_rows =
      zeros(joined(batch_of(a), {results[1].size(-1), a.size(-1)}), a.dtype(), a.device());
  return {concat(std::array{factors[0], results[1]}, -1),
          concat(std::array{transpose(factors[1]), no_rows}, -2)};
}

Tensors svd(const Tensor& a, bool complete) {
  const Tensor stacked = detail::compute(op::Svd{}, {a});
  const Tensors factors = split(stacked, {1, a.size(-2), a.size(-1)}, -2);
  const Tensor values = squeeze(factors[0], {-2});
  if (complete) return {values, completed(factors[1]), completed(factors[2])};
  return {values, factors[1], factors[2]};
}

Tensors householder(const Tensor& a) { return detail::apply(op::Householder{}, {a}); }

}  // namespace sporeling
