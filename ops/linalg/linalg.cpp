#include "sporeling/ops/linalg.h"

#include <cmath>

#include "sporeling/autograd/query.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/complex.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

using detail::batch_of;
using detail::with_batch;
using Form = op::Solve::Form;

void require_matrices(std::string_view op, const Tensor& a) {
  if (!is_complex(a.dtype())) detail::require_floating(op, "x", a);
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

/// The Hermitian matrix that has the lower triangle of `square`.
Tensor mirrored(const Tensor& square) {
  const Tensor below = depth(square);
  return where(below > 0, square, where(below == 0, real(square), adjoint(square)));
}

Tensor divided_or_zero(const Tensor& x, const Tensor& divisor) {
  return where(divisor == 0, 0, x / where(divisor == 0, 1, divisor));
}

template <class Op>
Tensors factors(const Op& op, std::initializer_list<Tensor> matrices) {
  const TensorSpan inputs(matrices.begin(), matrices.size());
  Tensors outputs;
  if (const NoGrad unrecorded; is_complex(inputs[0].dtype())) {
    op.infer(inputs);
    Tensors pairs;
    for (const Tensor& z : inputs) pairs.push_back(view_as_real(z));
    for (const Tensor& x : detail::apply(op::OfPairs<Op>{op}, pairs)) {
      outputs.push_back(detail::without_base(view_as_complex(x)));
    }
  } else {
    outputs = detail::apply(op, inputs);
  }
  return autograd::attach_rule(
      Op::kName, inputs, outputs, [op](Backward& b) { return op.backward(b); }, Op::kReads);
}

/// A factor that has the input's complex dtype, and no imaginary part.
Tensor as_real(const Tensor& x) { return is_complex(x.dtype()) ? clone(real(x)) : x; }

Tensors general_eigenpairs(const Tensor& a, bool vectors) {
  require_square(op::Eig::kName, a);
  return factors(op::Eig{{.vectors = vectors}}, {cast(a, complex_type(a.dtype()))});
}

Tensor solve_as(Form form, const Tensor& a, const Tensor& b) {
  require_square(op::Solve::kName, a);
  require_matrices(op::Solve::kName, b);
  const Shape batch = broadcast_shapes(op::Solve::kName, batch_of(a), batch_of(b));
  return factors(op::Solve{.form = form}, {with_batch(a, batch), with_batch(b, batch)})[0];
}

Tensor wide(const Tensor& x) { return cast(x, widened(x.dtype())); }

/// The gap above 1.
double precision_of(const Tensor& x) {
  const DType dtype = real(x).dtype();
  if (is_half(dtype)) return dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
  return dtype == DType::Float32 ? 0x1p-23 : 0x1p-52;
}

/// The lengths of the columns, as a row.
Tensor column_lengths(const Tensor& x) { return norm(abs(stop_gradient(x)), {-2}, true); }

void refuse_if(std::string_view op, const Tensor& anywhere, std::string_view reason) {
  if (item(any(anywhere)).as<bool>()) fail<Error>(op, "the gradient cannot be found: ", reason);
}

/// `rest`, which makes the orthonormal columns of `basis` square, joined to them. It follows
/// `basis` by staying orthogonal to it. How it turns within its own space is an accident of the
/// algorithm.
Tensor completed(std::string_view op, const Tensor& basis, const Tensor& rest) {
  if (rest.size(-1) == 0) return basis;
  const auto rule = [op](Backward& b) {
    const Tensor within = matmul(adjoint(b.output()), b.grad());
    const Tensor size = norm(column_lengths(b.grad()), {-1}, true);
    refuse_if(op, abs(within - adjoint(within)) > size * std::sqrt(precision_of(within)),
              "the result depends on the choice of the columns that make a factor square");
    return Tensors{-matmul(b.output(), matmul(adjoint(b.grad()), b.input()))};
  };
  const Tensor constant = stop_gradient(rest);
  return concat(std::array{basis, autograd::attach_rule(op, {&basis, 1}, {&constant, 1}, rule)[0]},
                -1);
}

/// What arrives at a decomposition's values, as a row, and at its vectors, in their own basis.
struct Arriving {
  std::string_view op;
  /// Undefined if nothing reads the values.
  Tensor at_values;
  Tensor within;
  /// The row of the lengths that `within` was rounded against, and the precision of that.
  Tensor lengths;
  double precision;
};

/// The gradient between the vectors of values that are equal, which `together` marks.
///
/// A result that is smooth there reads them through some V f(S) Vᴴ, whose gradient G arrives as
/// f(s) G at the vectors and as f'(s) diag(G) at the values. The gradient is f'(s) G, so a line
/// through the two diagonals gives it. Other results miss that line, or leave its slope open.
/// Returns the gradient, and where it is known.
std::pair<Tensor, Tensor> among_equals(const Arriving& arriving, const Tensor& together) {
  const Tensor& within = arriving.within;
  const Tensor coupling = (within + adjoint(within)) * 0.5;
  const Tensor members = cast(together, arriving.lengths.dtype());
  const Tensor count = sum(members, {-2}, true);
  const auto average = [&](const Tensor& row) { return matmul(row, members) / count; };
  // In units that keep the squares in range.
  const auto unit_of = [&](const Tensor& row) { return stop_gradient(average(abs(row))); };
  const Tensor x_unit = unit_of(arriving.lengths);
  const Tensor y_unit = unit_of(arriving.at_values);
  const Tensor x = divided_or_zero(unsqueeze(real(diagonal(within, 0, -2, -1)), -2), x_unit);
  const Tensor y = divided_or_zero(arriving.at_values, y_unit);
  const Tensor dx = x - average(x);
  const Tensor dy = y - average(y);
  const auto is_small = [&](const Tensor& row) {
    return average(square(row)) <= arriving.precision;
  };
  const Tensor is_open = is_small(dx);
  const Tensor slope = where(is_open, 0, divided_or_zero(average(dx * dy), average(square(dx))));

  // A line passes through any two points, so for those it must be level or meet the origin.
  const Tensor is_tested = logical_or(count > 2, logical_or(is_small(dy), is_small(y - slope * x)));
  const Tensor fits = logical_and(is_small(dy - slope * dx), is_tested);
  const Tensor is_uncoupled = abs(coupling) <= x_unit * std::sqrt(arriving.precision);
  const Tensor needs_no_slope =
      logical_and(is_uncoupled, logical_or(logical_not(is_small(x)), y_unit == 0));
  return {coupling * (slope * divided_or_zero(y_unit, x_unit)),
          logical_and(fits, logical_or(logical_not(is_open), needs_no_slope))};
}

/// The Hermitian part of the gradient, in the basis of the vectors of the row `values`.
Tensor hermitian_core(const Tensor& values, const Arriving& arriving) {
  const auto& [op, at_values, within, lengths, precision] = arriving;
  const Tensor turns = (within - adjoint(within)) * 0.5;
  const Tensor gaps = values - transpose(values);
  const Tensor size = lengths + transpose(lengths);
  refuse_if(op, logical_and(gaps == 0, abs(turns) > size * std::sqrt(precision)),
            "the result depends on the choice of vectors for equal values, or on a vector's phase");

  // The quotient of a turn and a gap that are both rounding errors means nothing.
  const Tensor apart = divided_or_zero(abs(gaps), norm(values, {-1}, true));
  const Tensor together = logical_or(
      gaps == 0, logical_and(apart < std::sqrt(precision), abs(turns) < size * (4 * precision)));
  const Tensor core = divided_or_zero(turns, where(together, 0, gaps));
  if (!at_values.defined()) return core;
  const Tensor is_diagonal = depth(core) == 0;
  const Tensor tied = logical_and(together, logical_not(is_diagonal));
  if (!item(any(tied)).as<bool>()) return where(is_diagonal, at_values, core);

  const auto [limit, known] = among_equals(arriving, together);
  const Tensor relative = divided_or_zero(abs(gaps), maximum(abs(values), transpose(abs(values))));
  const Tensor is_lost = logical_or(relative <= 2 * precision, apart < 0x1p-48);
  refuse_if(op, logical_and(logical_and(tied, is_lost), logical_not(known)),
            "some values are equal, and what arrives at them and their vectors fits more than one");
  return where(is_diagonal, at_values,
               where(logical_and(tied, known), limit, divided_or_zero(turns, gaps)));
}

/// The gradient that arrives at the first output, as a row, if any does.
Tensor at_values(Backward& b) {
  return b.is_reached(0) ? unsqueeze(wide(real(b.grad())), -2) : Tensor();
}

}  // namespace

namespace op {

TensorSpecs Cholesky::infer(TensorSpan inputs) {
  require_square(kName, inputs[0]);
  return {{inputs[0].shape(), inputs[0].dtype()}};
}

Tensors Cholesky::backward(Backward& b) {
  const Tensor upper = adjoint(wide(b.output()));
  const Tensor half_solved = solve_as(Form::Upper, upper, mirrored(matmul(upper, wide(b.grad()))));
  return {solve_as(Form::Upper, upper, adjoint(half_solved)) * 0.5};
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
      solve_as(triangular ? opposite : Form::Unchecked, adjoint(b.input(0)), b.grad());
  return if_needed(
      b,
      [&] {
        Tensor dense = -matmul(to_rhs, adjoint(b.output()));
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
  Tensor scale = b.grad();
  if (is_complex(a.dtype())) scale = make_complex(real(scale), imag(b.grad(1) * conj(b.output(1))));
  return {detail::cheap_reshape(scale, joined(batch_of(a), {1, 1})) *
          solve_as(Form::Unchecked, adjoint(a), identity_like(a))};
}

TensorSpecs Qr::infer(TensorSpan inputs) const {
  const Tensor& a = inputs[0];
  require_matrices(kName, a);
  const int64_t m = a.size(-2);
  const int64_t k = smaller_side(a);
  return {batch_like(a, {m, k}), batch_like(a, {k, a.size(-1)}),
          batch_like(a, {m, complete ? m - k : 0})};
}

Tensors Qr::backward(Backward& b) {
  // The first k columns of the input determine Q, and the others are Q times theirs of R.
  const Tensor q = wide(b.output(0));
  const Dims columns = {q.size(-1), b.info(0).shape.back() - q.size(-1)};
  const Tensors r = split(wide(b.output(1)), columns, -1);
  const Tensors to_r = split(wide(b.grad(1)), columns, -1);
  const Tensor to_q = b.grad(0) + matmul(q, matmul(r[1], adjoint(to_r[1])));
  const Tensor turn = mirrored(matmul(r[0], adjoint(to_r[0])) - matmul(adjoint(to_q), q));
  const Tensor leading = solve_as(Form::Upper, r[0], adjoint(to_q + matmul(q, turn)));
  return {concat(std::array{adjoint(leading), matmul(q, to_r[1])}, -1)};
}

TensorSpecs Householder::infer(TensorSpan inputs) {
  const Tensor& a = inputs[0];
  require_matrices(kName, a);
  return {{a.shape(), a.dtype()}, batch_like(a, {smaller_side(a)})};
}

Tensors Householder::backward(Backward& /*b*/) {
  fail<Error>(kName, "there is no gradient; 'qr' has one");
}

TensorSpecs Svd::infer(TensorSpan inputs) const {
  const Tensor& a = inputs[0];
  require_matrices(kName, a);
  const int64_t k = smaller_side(a);
  const int64_t kept = vectors ? k : 0;
  return {batch_like(a, {k}), batch_like(a, {a.size(-2), kept}), batch_like(a, {a.size(-1), kept})};
}

Tensors Svd::backward(Backward& b) {
  const Tensor u = wide(b.output(1));
  const Tensor v = wide(b.output(2));
  const Tensor to_s = at_values(b);
  if (!b.is_reached(1) && !b.is_reached(2)) return {matmul(u * to_s, adjoint(v))};

  const Tensor s = unsqueeze(wide(real(b.output())), -2);
  const Tensor to_u = wide(b.grad(1));
  const Tensor to_v = wide(b.grad(2));
  const Tensor within_u = matmul(adjoint(u), to_u);
  const Tensor within_v = matmul(adjoint(v), to_v);
  const Tensor lengths = column_lengths(to_u) + column_lengths(to_v);
  // One zero of a square matrix leaves its vectors no room to turn into.
  const Tensor room =
      sum(cast(s == 0, DType::Int32), {-1}, true) + std::abs(u.size(-2) - v.size(-2));
  const Tensor is_read = to_s.defined() ? logical_or(lengths > 0, to_s != 0) : lengths > 0;
  refuse_if(kName, logical_and(logical_and(s == 0, room > 1), is_read),
            "the result reads the vectors of a singular value of 0");

  // U and V turn together by the gaps between the values, and against each other by their sums.
  const Tensor against = (within_u - within_v) * 0.5;
  const Tensor core =
      hermitian_core(s, {kName, to_s, within_u + within_v, lengths, precision_of(b.output())}) +
      divided_or_zero(against - adjoint(against), s + transpose(s));
  Tensor left = matmul(u, core);
  if (u.size(-2) > u.size(-1)) left = left + divided_or_zero(to_u - matmul(u, within_u), s);
  const Tensor gradient = matmul(left, adjoint(v));
  if (v.size(-2) == v.size(-1)) return {gradient};
  return {gradient + matmul(u, adjoint(divided_or_zero(to_v - matmul(v, within_v), s)))};
}

TensorSpecs Eigh::infer(TensorSpan inputs) const {
  const Tensor& a = inputs[0];
  require_square(kName, a);
  return {batch_like(a, {a.size(-1)}), batch_like(a, {a.size(-1), vectors ? a.size(-1) : 0})};
}

Tensors Eigh::backward(Backward& b) {
  const Tensor v = wide(b.output(1));
  if (!b.is_reached(1)) return {matmul(v * at_values(b), adjoint(v))};
  const Tensor to_v = wide(b.grad(1));
  const Tensor core = hermitian_core(unsqueeze(wide(real(b.output())), -2),
                                     {kName, at_values(b), matmul(adjoint(v), to_v),
                                      column_lengths(to_v), precision_of(b.output())});
  return {matmul(matmul(v, (core + adjoint(core)) * 0.5), adjoint(v))};
}

Tensors Eig::backward(Backward& /*b*/) { fail<Error>(kName, "there is no gradient"); }

}  // namespace op

Tensor adjoint(const Tensor& a) { return transpose(conj(a)); }

Tensor cholesky(const Tensor& a) { return factors(op::Cholesky{}, {a})[0]; }

Tensors eigh(const Tensor& a) {
  const Tensors results = factors(op::Eigh{.vectors = true}, {a});
  return {as_real(results[0]), results[1]};
}

Tensors eig(const Tensor& a) { return general_eigenpairs(a, true); }

Tensor eigvalsh(const Tensor& a) {
  return as_real(factors(op::Eigh{.vectors = autograd::is_tracked(a)}, {a})[0]);
}

Tensor eigvals(const Tensor& a) { return general_eigenpairs(a, false)[0]; }

Tensor singular_values(const Tensor& a) {
  return as_real(factors(op::Svd{.vectors = autograd::is_tracked(a)}, {a})[0]);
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
  const Tensors results = factors(op::LogDeterminant{}, {a});
  return {is_complex(a.dtype()) ? results[1] : stop_gradient(results[1]), as_real(results[0])};
}

Tensors qr(const Tensor& a, bool complete) {
  const Tensors results = factors(op::Qr{.complete = complete}, {a});
  const Tensor no_rows =
      zeros(joined(batch_of(a), {results[2].size(-1), a.size(-1)}), a.dtype(), a.device());
  return {completed(op::Qr::kName, results[0], results[2]),
          concat(std::array{results[1], no_rows}, -2)};
}

Tensors svd(const Tensor& a, bool complete) {
  Tensors results = factors(op::Svd{.vectors = true}, {a});
  results[0] = as_real(results[0]);
  for (size_t i = 1; complete && i < results.size(); ++i) {
    const Tensor rest = factors(op::Qr{.complete = true}, {stop_gradient(results[i])})[2];
    results[i] = completed(op::Svd::kName, results[i], rest);
  }
  return results;
}

Tensors householder(const Tensor& a) {
  detail::require_floating(op::Householder::kName, "x", a);
  return factors(op::Householder{}, {a});
}

}  // namespace sporeling
