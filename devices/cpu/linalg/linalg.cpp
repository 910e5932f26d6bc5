#include "sporeling/ops/linalg.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/ops/copy.h"

// Eigen is slow to compile, so every dtype is computed as double or as complex double.
namespace sporeling::cpu {
namespace {

using Complex = std::complex<double>;
template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
/// One matrix per input or output of an op.
template <class T>
using Matrices = std::vector<Matrix<T>>;
template <class T>
using RowMajor = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The shape of `x` as numbers of type `T`.
template <class T>
Shape shape_as(const Tensor& x) {
  return {x.shape().begin(), x.shape().end() - (std::same_as<T, Complex> ? 1 : 0)};
}

/// Item `index` of a dense batch with `batch_rank` axes. A vector or a number is one row.
template <class T>
RowMajor<T> item_of(const Tensor& x, size_t batch_rank, int64_t index) {
  const Shape shape = shape_as<T>(x);
  const int64_t rows = shape.size() - batch_rank == 2 ? shape[batch_rank] : 1;
  const int64_t columns = shape.size() > batch_rank ? shape.back() : 1;
  return {reinterpret_cast<T*>(x.data()) + (index * rows * columns), rows, columns};
}

template <class T>
void decompose(const op::Cholesky& /*op*/, const Matrices<T>& in, Matrices<T>& out) {
  const Eigen::LLT<Matrix<T>> factors(in[0]);
  if (factors.info() != Eigen::Success) {
    fail<Error>(op::Cholesky::kName, "the matrix must be positive definite");
  }
  out[0] = factors.matrixL();
}

template <class T>
void decompose(const op::Solve& op, const Matrices<T>& in, Matrices<T>& out) {
  using enum op::Solve::Form;
  if (op.form == Lower) {
    out[0] = in[0].template triangularView<Eigen::Lower>().solve(in[1]);
  } else if (op.form == Upper) {
    out[0] = in[0].template triangularView<Eigen::Upper>().solve(in[1]);
  } else {
    const Eigen::PartialPivLU<Matrix<T>> factors(in[0]);
    if (op.form == General && (factors.matrixLU().diagonal().array() == T{0}).any()) {
      fail<ValueError>(op::Solve::kName, "the matrix must be invertible, but it is singular");
    }
    out[0] = factors.solve(in[1]);
  }
}

template <class T>
void decompose(const op::LogDeterminant& /*op*/, const Matrices<T>& in, Matrices<T>& out) {
  double logarithm = 0;
  T sign = 1;
  if (in[0].size() > 0) {
    const Eigen::PartialPivLU<Matrix<T>> factors(in[0]);
    sign = static_cast<double>(factors.permutationP().determinant());
    for (const T pivot : factors.matrixLU().diagonal()) {
      logarithm += std::log(std::abs(pivot));
      sign = pivot == T{0} ? T{0} : sign * Eigen::numext::sign(pivot);
    }
  }
  out[0](0, 0) = logarithm;
  out[1](0, 0) = sign;
}

template <class T>
void decompose(const op::Qr& /*op*/, const Matrices<T>& in, Matrices<T>& out) {
  const Eigen::Index k = out[0].cols();
  Matrix<T> q = Matrix<T>::Identity(in[0].rows(), k + out[2].cols());
  if (k > 0) {
    const Eigen::HouseholderQR<Matrix<T>> factors(in[0]);
    q.applyOnTheLeft(factors.householderQ());
    out[1] = factors.matrixQR().topRows(k).template triangularView<Eigen::Upper>();
  }
  out[0] = q.leftCols(k);
  out[2] = q.rightCols(out[2].cols());
}

void decompose(const op::Householder& /*op*/, const Matrices<double>& in, Matrices<double>& out) {
  const Eigen::HouseholderQR<Matrix<double>> factors(in[0]);
  out[0] = factors.matrixQR();
  out[1] = factors.hCoeffs().transpose();
}

template <class T>
void decompose(const op::Svd& /*op*/, const Matrices<T>& in, Matrices<T>& out) {
  const Eigen::BDCSVD<Matrix<T>, Eigen::ComputeThinU | Eigen::ComputeThinV> factors(in[0]);
  if (factors.info() != Eigen::Success) return;
  out = {factors.singularValues().transpose(), factors.matrixU(), factors.matrixV()};
}

template <class T>
void decompose(const op::Eigh& /*op*/, const Matrices<T>& in, Matrices<T>& out) {
  const Eigen::SelfAdjointEigenSolver<Matrix<T>> factors(in[0]);
  if (factors.info() != Eigen::Success) return;
  out = {factors.eigenvalues().transpose(), factors.eigenvectors()};
}

void decompose(const op::Eig& /*op*/, const Matrices<Complex>& in, Matrices<Complex>& out) {
  if (!in[0].allFinite()) return;
  const Eigen::ComplexEigenSolver<Matrix<Complex>> factors(in[0]);
  if (factors.info() != Eigen::Success) return;
  out = {factors.eigenvalues().transpose(), factors.eigenvectors()};
}

/// The kernel that runs `decompose` on each item of the batch. Its outputs start as NaN.
template <class Op, class T>
void for_each_matrix(const Op& op, KernelCall& call) {
  const Shape shape = shape_as<T>(call.inputs[0]);
  const size_t batch_rank = shape.size() - 2;
  int64_t count = 1;
  for (size_t axis = 0; axis < batch_rank; ++axis) count *= shape[axis];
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
    Matrices<T> in(inputs.size());
    Matrices<T> out(outputs.size());
    for (int64_t index = begin; index < end; ++index) {
      for (size_t i = 0; i < in.size(); ++i) in[i] = item_of<T>(inputs[i], batch_rank, index);
      for (size_t i = 0; i < out.size(); ++i) {
        const RowMajor<T> place = item_of<T>(outputs[i], batch_rank, index);
        out[i].setConstant(place.rows(), place.cols(), T{1} * kNan);
      }
      decompose(op, in, out);
      for (size_t i = 0; i < out.size(); ++i) item_of<T>(outputs[i], batch_rank, index) = out[i];
    }
  });
  for (const Tensor& x : outputs) call.outputs.push_back(cast(x, call.inputs[0].dtype()));
}

template <class... Op>
void add_real() {
  (add_kernel<Op, for_each_matrix<Op, double>>(), ...);
}

template <class... Op>
void add_complex() {
  (add_kernel<op::OfPairs<Op>, for_each_matrix<op::OfPairs<Op>, Complex>>(), ...);
}

}  // namespace

const Kernels kKernels([] {
  using namespace op;
  add_real<Cholesky, Solve, LogDeterminant, Qr, Svd, Eigh, Householder>();
  add_complex<Cholesky, Solve, LogDeterminant, Qr, Svd, Eigh, Eig>();
});

}  // namespace sporeling::cpu
