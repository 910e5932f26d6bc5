#pragma once

#include <Eigen/Cholesky>
#include <Eigen/QR>

#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/parallel.h"

// Factorisations that leave narrow panels to Eigen, and do the bulk of their work in `gemm`, which
// has the widest instructions and all the threads.
namespace sporeling::cpu::blocked {

using Eigen::Index;
template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
template <class T>
using Block = Eigen::Ref<Matrix<T>>;
template <class T>
using ConstBlock = const Eigen::Ref<const Matrix<T>>&;

inline constexpr Index kPanel = 16;

inline Index first_half(Index size) { return round_up(size / 2, kPanel); }

/// `c += a b`, or `c += aᴴ b`.
template <class T, bool kAdjoint = false>
void add_product(Block<T> c, ConstBlock<T> a, ConstBlock<T> b) {
  if constexpr (std::same_as<T, double>) {
    if (c.size() == 0 || b.size() == 0) return;
    // The columns of Eigen's matrices are the rows of `gemm`'s.
    const auto turned = [](const auto& x) {
      return MatrixBatch{reinterpret_cast<std::byte*>(const_cast<double*>(x.data())),
                         {},
                         {x.cols(), x.outerStride()},
                         {x.rows(), 1}};
    };
    gemm({.dtype = DType::Float64,
          .a = turned(b),
          .b = kAdjoint ? transposed(turned(a)) : turned(a),
          .c = turned(c),
          .accumulate = true});
  } else if constexpr (kAdjoint) {
    c.noalias() += a.adjoint() * b;
  } else {
    c.noalias() += a * b;
  }
}

template <class T>
void subtract_product(Block<T> c, ConstBlock<T> a, ConstBlock<T> b) {
  a.size() < b.size() ? add_product<T>(c, -a, b) : add_product<T>(c, a, -b);
}

/// Overwrites `b` with the x of `a x = b`, for the triangle `kMode` of `a`.
template <class T, int kMode>
void solve_triangle(ConstBlock<T> a, Block<T> b) {
  const Index n = a.rows();
  // The columns are shared out in pieces that do not follow the threads, as the rounding follows
  // the pieces. A large system leaves the threads to `gemm`.
  constexpr Index kPiece = 96;
  if (b.cols() > kPiece && n <= 512) {
    const Index piece = even_block(b.cols(), kPiece, 4);
    return parallel_for(divide_up(b.cols(), piece), 1, [&](Index begin, Index end) {
      for (Index i = begin * piece; i < end * piece; i += piece) {
        solve_triangle<T, kMode>(a, b.middleCols(i, std::min(piece, b.cols() - i)));
      }
    });
  }
  if (n <= kPanel) return a.template triangularView<kMode>().solveInPlace(b);
  const Index half = first_half(n);
  constexpr bool kLower = (kMode & Eigen::Lower) != 0;
  const auto [first, early] = kLower ? std::pair{Index{0}, half} : std::pair{half, n - half};
  const auto [second, late] = kLower ? std::pair{half, n - half} : std::pair{Index{0}, half};
  solve_triangle<T, kMode>(a.block(first, first, early, early), b.middleRows(first, early));
  subtract_product<T>(b.middleRows(second, late), a.block(second, first, late, early),
                      b.middleRows(first, early));
  solve_triangle<T, kMode>(a.block(second, second, late, late), b.middleRows(second, late));
}

/// Exchanges each row `i` of `a` with row `swaps[i]`, in order.
template <class T>
void swap_rows(Block<T> a, std::span<const Index> swaps) {
  for (auto column : a.colwise()) {
    for (Index i = 0; i < std::ssize(swaps); ++i) std::swap(column[i], column[swaps[i]]);
  }
}

/// Overwrites `a`, which is not wide, with the L and U that it has after `swap_rows`.
template <class T>
void factor_lu(Block<T> a, std::span<Index> swaps) {
  const Index n = a.cols();
  if (n <= kPanel) {
    for (Index k = 0; k < n; ++k) {
      const Index below = a.rows() - k - 1;
      a.col(k).tail(below + 1).cwiseAbs().maxCoeff(&swaps[k]);
      a.row(k).swap(a.row(swaps[k] += k));
      if (a(k, k) != T{0}) a.col(k).tail(below) /= T{a(k, k)};
      for (Index i = k + 1; i < n; ++i) a.col(i).tail(below) -= a.col(k).tail(below) * a(k, i);
    }
    return;
  }
  const Index half = first_half(n);
  const Index below = a.rows() - half;
  factor_lu<T>(a.leftCols(half), swaps.first(half));
  swap_rows<T>(a.rightCols(n - half), swaps.first(half));
  solve_triangle<T, Eigen::UnitLower>(a.topLeftCorner(half, half),
                                      a.topRightCorner(half, n - half));
  subtract_product<T>(a.bottomRightCorner(below, n - half), a.bottomLeftCorner(below, half),
                      a.topRightCorner(half, n - half));
  factor_lu<T>(a.bottomRightCorner(below, n - half), swaps.subspan(half));
  swap_rows<T>(a.bottomLeftCorner(below, half), swaps.subspan(half));
  for (Index& row : swaps.subspan(half)) row += half;
}

/// Overwrites the lower triangle with its factor, and spoils the upper one. Returns whether the
/// matrix is positive definite.
template <class T>
bool factor_cholesky(Block<T> a) {
  if (a.rows() <= 2 * kPanel) return Eigen::LLT<Block<T>>(a).info() == Eigen::Success;
  const Index half = first_half(a.rows());
  const Index rest = a.rows() - half;
  if (!factor_cholesky<T>(a.topLeftCorner(half, half))) return false;
  auto right = a.topRightCorner(half, rest);
  right = a.bottomLeftCorner(rest, half).adjoint();
  solve_triangle<T, Eigen::Lower>(a.topLeftCorner(half, half), right);
  a.bottomLeftCorner(rest, half) = right.adjoint();
  subtract_product<T>(a.bottomRightCorner(rest, rest), a.bottomLeftCorner(rest, half), right);
  return factor_cholesky<T>(a.bottomRightCorner(rest, rest));
}

/// Multiplies `c` by the Q of the Householder vectors below the diagonal of `factors`, or by Qᴴ.
template <class T, bool kAdjoint>
void reflect(ConstBlock<T> factors, ConstBlock<T> scales, Block<T> c) {
  constexpr Index kMostAtOnce = 4 * kPanel;
  const Index k = factors.cols();
  if (k > kMostAtOnce) {
    const Index half = first_half(k);
    const Index below = c.rows() - half;
    if (kAdjoint) reflect<T, kAdjoint>(factors.leftCols(half), scales.topRows(half), c);
    reflect<T, kAdjoint>(factors.bottomRightCorner(below, k - half), scales.bottomRows(k - half),
                         c.bottomRows(below));
    if (!kAdjoint) reflect<T, kAdjoint>(factors.leftCols(half), scales.topRows(half), c);
    return;
  }
  if (c.rows() <= kPanel) {
    Matrix<T> room(c.cols(), 1);
    for (Index step = 0; step < k; ++step) {
      const Index i = kAdjoint ? step : k - 1 - step;
      c.bottomRows(c.rows() - i)
          .applyHouseholderOnTheLeft(factors.col(i).tail(c.rows() - i - 1),
                                     kAdjoint ? scales(i, 0) : Eigen::numext::conj(scales(i, 0)),
                                     room.data());
    }
    return;
  }
  // Each reflection takes a multiple of its vector from what the earlier ones have left. So the
  // multiples solve a triangular system in the vectors' products.
  const Matrix<T> v = factors.template triangularView<Eigen::UnitLower>();
  Matrix<T> mixing = Matrix<T>::Zero(k, k);
  mixing.diagonal() = scales.col(0);
  if (!kAdjoint) mixing = mixing.conjugate();
  Matrix<T> system = Matrix<T>::Zero(k, k);
  add_product<T, true>(system, v, v);
  system = mixing.diagonal().asDiagonal() * system;
  solve_triangle<T, kAdjoint ? Eigen::UnitLower : Eigen::UnitUpper>(system, mixing);
  Matrix<T> shadows = Matrix<T>::Zero(k, c.cols());
  add_product<T, true>(shadows, v, c);
  Matrix<T> multiples = Matrix<T>::Zero(k, c.cols());
  subtract_product<T>(multiples, mixing, shadows);
  add_product<T>(c, v, multiples);
}

/// Overwrites `a` with R and, below it, the Householder vectors. `scales` is a column.
template <class T>
void factor_qr(Block<T> a, Block<T> scales) {
  const Index k = scales.rows();
  if (k == 0) return;
  if (a.cols() <= kPanel) {
    scales = Eigen::HouseholderQR<Block<T>>(a).hCoeffs();
    return;
  }
  const Index done = k <= kPanel ? k : std::min(first_half(k), 4 * kPanel);
  factor_qr<T>(a.leftCols(done), scales.topRows(done));
  reflect<T, true>(a.leftCols(done), scales.topRows(done), a.rightCols(a.cols() - done));
  factor_qr<T>(a.bottomRightCorner(a.rows() - done, a.cols() - done), scales.bottomRows(k - done));
}

}  // namespace sporeling::cpu::blocked
