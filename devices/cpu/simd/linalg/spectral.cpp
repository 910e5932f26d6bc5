#include "sporeling/devices/cpu/simd/linalg/spectral.h"

// Eigen would have the factors chosen at compile time, which doubles that time.
#define EIGEN_NO_DEPRECATED_WARNING
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/simd/linalg/francis.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"

namespace sporeling::cpu {
namespace {

using Eigen::MatrixXd;
using Complex = std::complex<double>;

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

void tridiagonalize(double* a, int64_t size, double* scales) {
  const Eigen::Tridiagonalization<MatrixXd> reduced(MatrixXd::Map(a, size, size));
  std::copy_n(reduced.packedMatrix().data(), size * size, a);
  std::copy_n(reduced.householderCoefficients().data(), size - 1, scales);
}

constexpr int64_t kStripVectors = 4;
constexpr int64_t kStripHeight = kStripVectors * kLanes<double>;

/// The second column of one rotation stays in registers while it is the first of the next.
void rotate(std::span<const Rotation> rotations, double* strip) {
  for (auto next = rotations.begin(); next != rotations.end();) {
    int64_t column = next->column;
    const auto at = [&](int64_t i) {
      return strip + (column * kStripHeight) + (i * kLanes<double>);
    };
    std::array<Vector<double>, kStripVectors> held;
    SPORELING_UNROLLED for (int64_t i = 0; i < kStripVectors; ++i) held[i] = load(at(i));
    for (; next != rotations.end() && next->column == column; ++next, ++column) {
      const Rotation turn = *next;
      SPORELING_UNROLLED for (int64_t i = 0; i < kStripVectors; ++i) {
        const Vector<double> other = load(at(i) + kStripHeight);
        store(at(i), (held[i] * turn.cosine) + (other * turn.sine));
        held[i] = fnma(held[i], Vector<double>(turn.sine), other * turn.cosine);
      }
    }
    SPORELING_UNROLLED for (int64_t i = 0; i < kStripVectors; ++i) store(at(i), held[i]);
  }
}

/// Holds a copy of a square matrix, or nothing for an empty one.
struct Padded {
  explicit Padded(const MatrixXd& a) {
    if (a.size() == 0) return;
    const int64_t side = a.rows() + PaddedSquare::kMargin;
    // An odd count of cache lines spreads a row over all the cache's sets.
    room.setZero(round_up(side, 8) | 8, side);
    square = {room.data(), a.rows(), room.rows()};
    matrix() = a;
  }
  Eigen::Block<MatrixXd> matrix() { return room.topLeftCorner(square.size, square.size); }

  MatrixXd room;
  PaddedSquare square{};
};

/// Eigen's own QR steps are slow on long rows, so it only finishes what ours leave.
bool eig(const double* a, int64_t size, Complex* values, Complex* vectors) {
  constexpr int64_t kFewestRows = 16;
  MatrixXd matrix = MatrixXd::Map(a, size, size);
  MatrixXd basis;
  double unit = 1;
  if (size >= kFewestRows) {
    unit = power_below(matrix.cwiseAbs().maxCoeff());
    const Eigen::HessenbergDecomposition<MatrixXd> reduced(MatrixXd(matrix / unit));
    Padded h(reduced.matrixH());
    Padded q(vectors != nullptr ? MatrixXd(reduced.matrixQ()) : MatrixXd());
    split_into_blocks(h.square, q.square);
    matrix = h.matrix();
    basis = q.matrix();
  }
  const Eigen::EigenSolver<MatrixXd> factors(matrix, vectors != nullptr);
  if (factors.info() != Eigen::Success) return false;
  Eigen::VectorXcd::Map(values, size) = factors.eigenvalues() * unit;
  if (vectors == nullptr) return true;
  auto result = Eigen::MatrixXcd::Map(vectors, size, size);
  result = factors.eigenvectors();
  if (basis.size() == 0) return true;
  result.real() = basis * MatrixXd(result.real());
  result.imag() = basis * MatrixXd(result.imag());
  return true;
}

}  // namespace

template <>
const SpectralLoops& loops_for<SpectralLoops, kCompiledIsa>() {
  static constexpr SpectralLoops kLoops = {svd, eigh, eig, tridiagonalize, rotate, kStripHeight};
  return kLoops;
}

}  // namespace sporeling::cpu
