#include "sporeling/ops/linalg.h"

// Eigen would have the factors of an SVD chosen at compile time, which doubles that time.
#define EIGEN_NO_DEPRECATED_WARNING
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "sporeling/devices/cpu/linalg/blocked.h"
#include "sporeling/devices/cpu/linalg/symmetric.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/simd/linalg/spectral.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/ops/copy.h"

// Eigen is slow to compile, so every dtype is computed as double or as complex double.
namespace sporeling::cpu {
namespace {

using blocked::Matrix;
using Eigen::Index;
using Complex = std::complex<double>;
/// One matrix per input or output of an op. An input is a copy, and may be overwritten.
template <class T>
using Matrices = std::vector<Eigen::Map<Matrix<T>>>;

/// Each `decompose` returns whether it found a result.
template <class T>
bool decompose(const op::Cholesky& /*op*/, Matrices<T>& in, Matrices<T>& out) {
  if (!blocked::factor_cholesky<T>(in[0])) {
    fail<Error>(op::Cholesky::kName, "the matrix must be positive definite");
  }
  out[0] = in[0].template triangularView<Eigen::Lower>();
  return true;
}

template <class T>
bool decompose(const op::Solve& op, Matrices<T>& in, Matrices<T>& out) {
  using enum op::Solve::Form;
  out[0] = in[1];
  if (op.form == General || op.form == Unchecked) {
    const Scratch<Index> room(in[0].rows());
    const std::span swaps(room.data(), in[0].rows());
    blocked::factor_lu<T>(in[0], swaps);
    if (op.form == General && (in[0].diagonal().array() == T{0}).any()) {
      fail<ValueError>(op::Solve::kName, "the matrix must be invertible, but it is singular");
    }
    blocked::swap_rows<T>(out[0], swaps);
    blocked::solve_triangle<T, Eigen::UnitLower>(in[0], out[0]);
  }
  op.form == Lower ? blocked::solve_triangle<T, Eigen::Lower>(in[0], out[0])
                   : blocked::solve_triangle<T, Eigen::Upper>(in[0], out[0]);
  return true;
}

template <class T>
bool decompose(const op::LogDeterminant& /*op*/, Matrices<T>& in, Matrices<T>& out) {
  const Index size = in[0].rows();
  const Scratch<Index> swaps(size);
  blocked::factor_lu<T>(in[0], std::span(swaps.data(), size));
  double logarithm = 0;
  T sign = 1;
  for (Index i = 0; i < size; ++i) {
    const T pivot = in[0](i, i);
    logarithm += std::log(std::abs(pivot));
    sign = pivot == T{0} ? T{0} : sign * Eigen::numext::sign(swaps[i] == i ? pivot : -pivot);
  }
  out[0](0, 0) = logarithm;
  out[1](0, 0) = sign;
  return true;
}

template <class T>
bool decompose(const op::Qr& /*op*/, Matrices<T>& in, Matrices<T>& out) {
  const Index k = out[0].cols();
  Matrix<T> scales(k, 1);
  blocked::factor_qr<T>(in[0], scales);
  Matrix<T> q = Matrix<T>::Identity(in[0].rows(), k + out[2].cols());
  blocked::reflect<T, false>(in[0].leftCols(k), scales, q);
  out[0] = q.leftCols(k);
  out[1] = in[0].topRows(k).template triangularView<Eigen::Upper>();
  out[2] = q.rightCols(out[2].cols());
  return true;
}

bool decompose(const op::Householder& /*op*/, Matrices<double>& in, Matrices<double>& out) {
  out[0] = in[0];
  blocked::factor_qr<double>(out[0], out[1]);
  return true;
}

/// The singular vectors of the shorter side are the eigenvectors of a square product, which are
/// twice as quick to find. That squares the condition, so it gives up beyond `condition`.
bool svd_by_product(const Matrix<double>& tall, double condition, Eigen::Map<Matrix<double>> values,
                    double* u, double* v) {
  const Index k = tall.cols();
  Matrix<double> square = Matrix<double>::Zero(k, k);
  blocked::add_product<double, true>(square, tall, tall);
  const double size = square.trace();  // Its squares must stay in range too.
  // A factorisation tells most of the hopeless cases at a tenth of the cost.
  Matrix<double> lowered = square;
  lowered.diagonal().array() -= square.diagonal().maxCoeff() / (condition * condition);
  if (!(size > 0x1p-500 && size < 0x1p500) || !blocked::factor_cholesky<double>(lowered) ||
      !blocked::eigh(square.data(), k, values.data(), v) ||
      !(values(0, 0) * condition * condition > values(k - 1, 0))) {
    return false;
  }
  values = values.cwiseSqrt();
  values.colwise().reverseInPlace();
  if (v == nullptr) return true;
  Eigen::Map<Matrix<double>> right(v, k, k);
  Eigen::Map<Matrix<double>> left(u, tall.rows(), k);
  right.rowwise().reverseInPlace();
  square = right * values.col(0).cwiseInverse().asDiagonal();
  blocked::add_product<double>(left.setZero(), tall, square);
  return true;
}

struct RealSvd : op::Svd {
  /// Whether the results are rounded to float32 or less.
  bool is_rounded;
};

bool decompose(const RealSvd& op, Matrices<double>& in, Matrices<double>& out) {
  const Index rows = in[0].rows();
  const Index columns = in[0].cols();
  const bool is_oblong = std::max(rows, columns) >= 2 * std::min(rows, columns);
  if (std::min(rows, columns) >= 2 * blocked::kPanel && (op.is_rounded || is_oblong)) {
    const double condition = op.is_rounded ? 0x1p14 : 8;
    double* u = op.vectors ? out[1].data() : nullptr;
    double* v = op.vectors ? out[2].data() : nullptr;
    if (rows >= columns ? svd_by_product(in[0], condition, out[0], u, v)
                        : svd_by_product(in[0].transpose(), condition, out[0], v, u)) {
      return true;
    }
  }
  if (rows < 2 * columns || columns < blocked::kPanel) {
    return loops<SpectralLoops>().svd(in[0].data(), rows, columns, out[0].data(),
                                      op.vectors ? out[1].data() : nullptr, out[2].data());
  }
  // A tall matrix has the singular values of its R.
  Matrix<double> scales(columns, 1);
  blocked::factor_qr<double>(in[0], scales);
  Matrix<double> r = in[0].topRows(columns).triangularView<Eigen::Upper>();
  if (!loops<SpectralLoops>().svd(r.data(), columns, columns, out[0].data(),
                                  op.vectors ? r.data() : nullptr, out[2].data())) {
    return false;
  }
  if (op.vectors) {
    out[1].setZero().topRows(columns) = r;
    blocked::reflect<double, false>(in[0], scales, out[1]);
  }
  return true;
}

bool decompose(const op::Svd& op, Matrices<Complex>& in, Matrices<Complex>& out) {
  const Eigen::BDCSVD<Matrix<Complex>> factors(
      Matrix<Complex>(in[0]), op.vectors ? Eigen::ComputeThinU | Eigen::ComputeThinV : 0);
  if (factors.info() != Eigen::Success) return false;
  out[0] = factors.singularValues();
  if (op.vectors) {
    out[1] = factors.matrixU();
    out[2] = factors.matrixV();
  }
  return true;
}

bool decompose(const op::Eigh& op, Matrices<double>& in, Matrices<double>& out) {
  return blocked::eigh(in[0].data(), in[0].rows(), out[0].data(),
                       op.vectors ? out[1].data() : nullptr);
}

template <class Solver>
bool take_eigenpairs(const Solver& solver, bool vectors, Matrices<Complex>& out) {
  if (solver.info() != Eigen::Success) return false;
  out[0] = solver.eigenvalues();
  if (vectors) out[1] = solver.eigenvectors();
  return true;
}

bool decompose(const op::Eigh& op, Matrices<Complex>& in, Matrices<Complex>& out) {
  const int wanted = op.vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly;
  return take_eigenpairs(Eigen::SelfAdjointEigenSolver<Matrix<Complex>>(in[0], wanted), op.vectors,
                         out);
}

bool decompose(const op::Eig& op, Matrices<Complex>& in, Matrices<Complex>& out) {
  if (!in[0].allFinite()) return false;
  if ((in[0].imag().array() == 0).all() &&
      loops<SpectralLoops>().eig(Matrix<double>(in[0].real()).data(), in[0].rows(), out[0].data(),
                                 op.vectors ? out[1].data() : nullptr)) {
    return true;
  }
  return take_eigenpairs(Eigen::ComplexEigenSolver<Matrix<Complex>>(in[0], op.vectors), op.vectors,
                         out);
}

/// A batch of column-major matrices of numbers of type `T`. A vector or a number is one column.
template <class T>
struct Batch {
  Batch(const Shape& shape, int64_t batch_rank, Device& device) {
    const int64_t rank = std::ssize(shape) - (std::same_as<T, Complex> ? 1 : 0) - batch_rank;
    Dims order = all_axes(std::ssize(shape));
    if (rank > 0) rows = shape[batch_rank];
    if (rank > 1) {
      columns = shape[batch_rank + 1];
      std::swap(order[batch_rank], order[batch_rank + 1]);
    }
    tensor = Tensor::empty_in_order(shape, order, DType::Float64, device);
  }

  Eigen::Map<Matrix<T>> operator[](int64_t index) const {
    return {tensor.data<T>() + (index * rows * columns), rows, columns};
  }

  Tensor tensor;
  int64_t rows = 1;
  int64_t columns = 1;
};

/// The kernel that runs `decompose` on each item of the batch. One that finds nothing gives NaN.
template <class Op, class T>
void for_each_matrix(const Op& op, KernelCall& call) {
  const Tensor& first = call.inputs[0];
  const int64_t batch_rank = first.rank() - (std::same_as<T, Complex> ? 3 : 2);
  std::vector<Batch<T>> inputs;
  std::vector<Batch<T>> outputs;
  for (const Tensor& x : call.inputs) {
    copy_into(inputs.emplace_back(x.shape(), batch_rank, call.device).tensor, x);
  }
  for (const TensorSpec& spec : call.specs)
    outputs.emplace_back(spec.shape, batch_rank, call.device);
  const int64_t grain = grain_for(256 + (8 * inputs[0].rows * inputs[0].columns));
  parallel_for(product(first.shape(), 0, batch_rank), grain, [&](int64_t begin, int64_t end) {
    Matrices<T> in;
    Matrices<T> out;
    for (int64_t index = begin; index < end; ++index, in.clear(), out.clear()) {
      for (const Batch<T>& batch : inputs) in.push_back(batch[index]);
      for (const Batch<T>& batch : outputs) out.push_back(batch[index]);
      if (decompose(op, in, out)) continue;
      for (auto& result : out) result.setConstant(T{1} * std::numeric_limits<double>::quiet_NaN());
    }
  });
  for (const Batch<T>& batch : outputs) copy_into(call.allocate(), batch.tensor);
}

void real_svd(const op::Svd& op, KernelCall& call) {
  for_each_matrix<RealSvd, double>({op, call.inputs[0].dtype() != DType::Float64}, call);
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
  add_real<Cholesky, Solve, LogDeterminant, Qr, Eigh, Householder>();
  add_kernel<Svd, real_svd>();
  add_complex<Cholesky, Solve, LogDeterminant, Qr, Svd, Eigh, Eig>();
});

}  // namespace sporeling::cpu
