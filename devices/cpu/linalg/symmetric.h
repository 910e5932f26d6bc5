#pragma once

#include <numeric>

#include "sporeling/devices/cpu/linalg/blocked.h"
#include "sporeling/devices/cpu/simd/linalg/spectral.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

// The eigenvectors of real symmetric matrices, by QR steps on the tridiagonal form (Golub and Van
// Loan, section 8.3). Most of the work is in turning the vectors, which the threads share by rows.
namespace sporeling::cpu::blocked {

/// The identity, times the rotations that it is given. It is held in strips of rows, each of which
/// takes many rotations while it is in a core's cache.
class RotatedBasis {
 public:
  explicit RotatedBasis(Index size)
      : size_(size), strips_(Matrix<double>::Zero(height_, divide_up(size, height_) * size)) {
    for (Index i = 0; i < size; ++i) strips_(i % height_, (i / height_ * size) + i) = 1;
  }

  void rotate(const Rotation& rotation) {
    pending_.push_back(rotation);
    if (pending_.size() == kMostPending) catch_up();
  }

  /// Writes the columns in `order`.
  void write(std::span<const Index> order, Block<double> result) {
    catch_up();
    for (Index j = 0; j < size_; ++j) {
      for (Index top = 0; top < size_; top += height_) {
        const Index rows = std::min(height_, size_ - top);
        result.col(j).segment(top, rows) =
            strips_.col((top / height_ * size_) + order[j]).head(rows);
      }
    }
  }

 private:
  static constexpr size_t kMostPending = 8192;

  void catch_up() {
    parallel_for(strips_.cols() / size_, 1, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) loops_.rotate(pending_, &strips_(0, i * size_));
    });
    pending_.clear();
  }

  const SpectralLoops& loops_ = loops<SpectralLoops>();
  Index height_ = loops_.strip_height;
  Index size_;
  Matrix<double> strips_;
  std::vector<Rotation> pending_;
};

/// One QR step with Wilkinson's shift on the rows [low, high] of a tridiagonal matrix.
inline void step_tridiagonal(double* diagonal, double* beside, Index low, Index high,
                             RotatedBasis& basis) {
  const double half = (diagonal[high - 1] - diagonal[high]) / 2;
  const double corner = beside[high - 1];
  double x = diagonal[low] - diagonal[high] +
             (corner * corner / (half + std::copysign(std::hypot(half, corner), half)));
  double bulge = beside[low];
  for (Index k = low; k < high; ++k) {
    const double length = std::sqrt((x * x) + (bulge * bulge));
    const bool is_tiny = length < 0x1p-480;
    const double c = is_tiny ? 1 : x / length;
    const double s = is_tiny ? 0 : bulge / length;
    if (k > low) beside[k - 1] = is_tiny ? x : length;
    const double mixed = (s * (diagonal[k + 1] - diagonal[k])) + (2 * c * beside[k]);
    diagonal[k] += s * mixed;
    diagonal[k + 1] -= s * mixed;
    x = beside[k] = (c * mixed) - beside[k];
    if (k + 1 < high) {
      bulge = s * beside[k + 1];
      beside[k + 1] *= c;
    }
    basis.rotate({k, c, s});
  }
}

/// Writes the ascending eigenvalues of the lower triangle, and its eigenvectors unless those are
/// null. Returns whether they converged.
inline bool eigh(const double* a, Index size, double* values, double* vectors) {
  const auto by_eigen = [&] { return loops<SpectralLoops>().eigh(a, size, values, vectors); };
  if (vectors == nullptr || size < 4 * kPanel) return by_eigen();
  Matrix<double> factors = Matrix<double>::Map(a, size, size).triangularView<Eigen::Lower>();
  if (!factors.allFinite()) return false;
  const double unit = power_below(factors.cwiseAbs().maxCoeff());
  factors /= unit;
  Matrix<double> scales(size - 1, 1);
  loops<SpectralLoops>().tridiagonalize(factors.data(), size, scales.data());
  Eigen::VectorXd diagonal = factors.diagonal();
  Eigen::VectorXd beside = factors.diagonal(-1);

  RotatedBasis basis(size);
  for (Index high = size - 1, steps = 0; high > 0;) {
    Index low = high;
    while (low > 0 && !is_negligible(beside[low - 1], diagonal[low - 1], diagonal[low])) --low;
    if (low > 0) beside[low - 1] = 0;
    if (low == high) {
      --high;
    } else if (++steps > 30 * size) {
      return by_eigen();
    } else {
      step_tridiagonal(diagonal.data(), beside.data(), low, high, basis);
    }
  }

  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return diagonal[i]; });
  for (Index i = 0; i < size; ++i) values[i] = diagonal[order[i]] * unit;
  auto result = Matrix<double>::Map(vectors, size, size);
  basis.write(order, result);
  reflect<double, false>(factors.bottomLeftCorner(size - 1, size - 1), scales,
                         result.bottomRows(size - 1));
  return true;
}

}  // namespace sporeling::cpu::blocked
