#pragma once

#include "sporeling/ops/op.h"

// Decompositions of the floating matrices in the last two axes. Below, a matrix is m by n and k is
// the smaller of the two.
namespace sporeling {
namespace op {

/// Results keep the input's dtype whatever the `Autocast`. Only an op's first output is
/// differentiated, so factors that all need gradients are stacked in it, one above the other.
struct Decomposition {
  static constexpr size_t kAutocastInputs = 0;
};

/// (a) -> the lower factor.
struct Cholesky : Decomposition {
  static constexpr std::string_view kName = "Cholesky";
  static constexpr Reads kReads = always(kOut);
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (a, b) with the same batch axes -> x, such that a x = b.
struct Solve : Decomposition {
  enum class Form : uint8_t {
    General,    ///< Raises ValueError if `a` is singular.
    Unchecked,  ///< Gives infinities or NaN if it is.
    Lower,      ///< Reads one triangle of `a`.
    Upper,
  };
  static constexpr std::string_view kName = "MatrixSolve";
  static constexpr Reads kReads = {kIn0 | kOut, kIn0};
  Form form;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
};

/// (a) -> the logarithm of the determinant's magnitude, and its sign.
struct LogDeterminant : Decomposition {
  static constexpr std::string_view kName = "LogMatrixDeterminant";
  static constexpr Reads kReads = always(kIn0);
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (a) -> Q above the transpose of R, with k columns; then the rest of a square Q if `complete`.
struct Qr : Decomposition {
  static constexpr std::string_view kName = "Qr";
  static constexpr Reads kReads = always(kOut);
  bool complete;
  TensorSpecs infer(TensorSpan inputs) const;
  static Tensors backward(Backward& b);
};

/// (a) -> R with the Householder vectors below its diagonal, and their k scales, as in LAPACK.
struct Householder : Decomposition {
  static constexpr std::string_view kName = "Geqrf";
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (a) -> a row of descending singular values above U above V, with k columns.
struct Svd : Decomposition {
  static constexpr std::string_view kName = "Svd";
  static constexpr Reads kReads = always(kOut);
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (a) -> a row of ascending eigenvalues above the eigenvectors.
struct Eigh : Decomposition {
  static constexpr std::string_view kName = "Eigh";
  static constexpr Reads kReads = always(kOut);
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (real part, imaginary part) -> for each of the two parts, a row of eigenvalues above the
/// eigenvectors.
struct Eig : Decomposition {
  static constexpr std::string_view kName = "Eig";
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

}  // namespace op

// `cholesky` and `eigh` read the lower triangle of a symmetric matrix, and give symmetric
// gradients.
/// The lower L with L Lᵀ = a. Raises if `a` is not positive definite.
Tensor cholesky(const Tensor& a);
/// The eigenvalues, and the eigenvectors as columns.
Tensors eigh(const Tensor& a);
/// The same for any square matrix, real or complex. Both are complex, and have no gradient.
Tensors eig(const Tensor& a);

// The batch axes of `a` and `b` broadcast.
Tensor solve(const Tensor& a, const Tensor& b);
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool lower);
Tensor inverse(const Tensor& a);
/// The sign of the determinant, and the logarithm of its magnitude.
Tensors slogdet(const Tensor& a);

// With `complete` the orthogonal factors are square. No gradient flows through the added columns.
/// Q and R.
Tensors qr(const Tensor& a, bool complete = false);
/// S, U and V, with a = U diag(S) Vᵀ. The gradient ignores turns among the vectors of equal values.
Tensors svd(const Tensor& a, bool complete = false);
/// The outputs of `op::Householder`, which have no gradient.
Tensors householder(const Tensor& a);

}  // namespace sporeling
