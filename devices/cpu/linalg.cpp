#include "sporeling/ops/linalg.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "sporeling/devices/cpu/kernels.h"
#include "sporeling/devices/cpu/parallel.h"
#include "sporeling/ops/copy.h"

// Eigen is slow to compile, so every dtype is computed as double, in one matrix type.
namespace sporeling::cpu {
namespace {

using Matrix = Eigen::MatrixXd;
/// One matrix per input or output of an op.
using Matrices = std::vector<Matrix>;
using RowMajor = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Item `index` of a dense batch with `batch_rank` axes. A vector or a number is one row.
RowMajor item_of(const Tensor& x, int64_t batch_rank, int64_t index) {
  const int64_t rows = x.rank() - batch_rank == 2 ? x.size(-2) : 1;
  const int64_t columns = x.rank() > batch_rank ? x.size(-1) : 1;
  return {reinterpret_cast<double*>(x.data()) + (index * rows * columns), rows, columns};
}

/// The kernel that runs `decompose` on each item of the batch. Its outputs start as NaN.
template <class Op, void (*decompose)(const Op&, const Matrices&, Matrices&)>
void for_each_matrix(const Op& op, KernelCall& call) {
  const Shape& shape = call.inputs[0].shape();
  const int64_t batch_rank = std::ssize(shape) - 2;
  int64_t count = 1;
  for (int64_t axis = 0; axis < batch_rank; ++axis) count *= shape[axis];
  Tensors inputs;
  Tensors outputs;
  for (const Tensor& x : call.inputs) {
    inputs.push_back(arranged(x, all_axes(x.rank()), DType::Float64));
  }
  for (const TensorSpec& spec : call.specs) {
    outputs.push_back(Tensor::empty(spec.shape, DType::Float64, call.device));
  }
  const int64_t work = 256 + (8 * shape[batch_rank] * shape.back());
  parallel_for(count, grain_for(work), [&](int64_t begin, int64_t end) {
    Matrices in(inputs.size());
    Matrices out(outputs.size());
    for (int64_t index = begin; index < end; ++index) {
      for (size_t i = 0; i < in.size(); ++i) in[i] = item_of(inputs[i], batch_rank, index);
      for (size_t i = 0; i < out.size(); ++i) {
        const RowMajor place = item_of(outputs[i], batch_rank, index);
        out[i].setConstant(place.rows(), place.cols(), kNan);
      }
      decompose(op, in, out);
      for (size_t i = 0; i < out.size(); ++i) item_of(outputs[i], batch_rank, index) = out[i];
    }
  });
  for (const Tensor& x : outputs) call.outputs.push_back(cast(x, call.inputs[0].dtype()));
}

void factor_cholesky(const op::Cholesky& /*op*/, const Matrices& in, Matrices& out) {
  const Eigen::LLT<Matrix> factors(in[0]);
  if (factors.info() != Eigen::Success) {
    fail<Error>(op::Cholesky::kName, "the matrix must be positive definite");
  }
  out[0] = factors.matrixL();
}

void solve_system(const op::Solve& op, const Matrices& in, Matrices& out) {
  using enum op::Solve::Form;
  if (op.form == Lower) {
    out[0] = in[0].triangularView<Eigen::Lower>().solve(in[1]);
  } else if (op.form == Upper) {
    out[0] = in[0].triangularView<Eigen::Upper>().solve(in[1]);
  } else {
    const Eigen::PartialPivLU<Matrix> factors(in[0]);
    if (op.form == General && (factors.matrixLU().diagonal().array() == 0).any()) {
      fail<ValueError>(op::Solve::kName, "the matrix must be invertible, but it is singular");
    }
    out[0] = factors.solve(in[1]);
  }
}

void log_determinant(const op::LogDeterminant& /*op*/, const Matrices& in, Matrices& out) {
  double logarithm = 0;
  double sign = 1;
  if (in[0].size() > 0) {
    const Eigen::PartialPivLU<Matrix> factors(in[0]);
    sign = static_cast<double>(factors.permutationP().determinant());
    for (const double pivot : factors.matrixLU().diagonal()) {
      logarithm += std::log(std::abs(pivot));
      sign = pivot == 0 ? 0 : sign * std::copysign(1.0, pivot);
    }
  }
  out[0](0, 0) = logarithm;
  out[1](0, 0) = sign;
}

void factor_qr(const op::Qr& /*op*/, const Matrices& in, Matrices& out) {
  const Eigen::Index k = out[0].cols();
  Matrix q = Matrix::Identity(in[0].rows(), k + out[1].cols());
  if (k > 0) {
    const Eigen::HouseholderQR<Matrix> factors(in[0]);
    q.applyOnTheLeft(factors.householderQ());
    const Matrix r = factors.matrixQR().topRows(k).triangularView<Eigen::Upper>();
    out[0] << q.leftCols(k), r.transpose();
  }
  out[1] = q.rightCols(out[1].cols());
}

void reflect(const op::Householder& /*op*/, const Matrices& in, Matrices& out) {
  const Eigen::HouseholderQR<Matrix> factors(in[0]);
  out[0] = factors.matrixQR();
  out[1] = factors.hCoeffs().transpose();
}

void factor_svd(const op::Svd& /*op*/, const Matrices& in, Matrices& out) {
  const Eigen::BDCSVD<Matrix, Eigen::ComputeThinU | Eigen::ComputeThinV> factors(in[0]);
  if (factors.info() != Eigen::Success) return;
  out[0] << factors.singularValues().transpose(), factors.matrixU(), factors.matrixV();
}

void factor_symmetric(const op::Eigh& /*op*/, const Matrices& in, Matrices& out) {
  const Eigen::SelfAdjointEigenSolver<Matrix> factors(in[0]);
  if (factors.info() != Eigen::Success) return;
  out[0] << factors.eigenvalues().transpose(), factors.eigenvectors();
}

void factor_general(const op::Eig& /*op*/, const Matrices& in, Matrices& out) {
  Eigen::MatrixXcd matrix(in[0].rows(), in[0].cols());
  matrix.real() = in[0];
  matrix.imag() = in[1];
  if (!matrix.allFinite()) return;
  const Eigen::ComplexEigenSolver<Eigen::MatrixXcd> factors(matrix);
  if (factors.info() != Eigen::Success) return;
  out[0] << factors.eigenvalues().real().transpose(), factors.eigenvectors().real();
  out[1] << factors.eigenvalues().imag().transpose(), factors.eigenvectors().imag();
}

template <class Op, void (*decompose)(const Op&, const Matrices&, Matrices&)>
void add_decomposition() {
  add_kernel<Op, for_each_matrix<Op, decompose>>();
}

}  // namespace

void register_linalg() {
  add_decomposition<op::Cholesky, factor_cholesky>();
  add_decomposition<op::Solve, solve_system>();
  add_decomposition<op::LogDeterminant, log_determinant>();
  add_decomposition<op::Qr, factor_qr>();
  add_decomposition<op::Householder, reflect>();
  add_decomposition<op::Svd, factor_svd>();
  add_decomposition<op::Eigh, factor_symmetric>();
  add_decomposition<op::Eig, factor_general>();
}

}  // namespace sporeling::cpu
