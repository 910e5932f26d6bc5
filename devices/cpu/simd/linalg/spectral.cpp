#include "sporeling/devices/cpu/simd/linalg/spectral.h"

// Eigen would have the factors chosen at compile time, which doubles that time.
#define EIGEN_NO_DEPRECATED_WARNING
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {
namespace {

using Eigen::MatrixXd;

bool svd(const double* a, int64_t rows, int64_t columns, double* values, double* u, double* v) {
  const Eigen::BDCSVD<MatrixXd> factors(
      MatrixXd(MatrixXd::Map(a, rows, columns)),
      u != nullptr ? Eigen::ComputeThinU | Eigen::ComputeThinV : 0);
  if (factors.info() != Eigen::Success) return false;
  std::copy_n(factors.singularValues().data(), std::min(rows, columns), values);
  if (u == nullptr) return true;
  std::copy_n(factors.matrixU().data(), factors.matrixU().size(), u);
  std::copy_n(factors.matrixV().data(), factors.matrixV().size(), v);
  return true;
}

bool eigh(const double* a, int64_t size, double* values, double* vectors) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> factors(
      MatrixXd::Map(a, size, size),
      vectors != nullptr ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (factors.info() != Eigen::Success) return false;
  std::copy_n(factors.eigenvalues().data(), size, values);
  if (vectors != nullptr) std::copy_n(factors.eigenvectors().data(), size * size, vectors);
  return true;
}

}  // namespace

template <>
const SpectralLoops& loops_for<SpectralLoops, kCompiledIsa>() {
  static constexpr SpectralLoops kLoops = {svd, eigh};
  return kLoops;
}

}  // namespace sporeling::cpu
