#pragma once

#include "sporeling/ops/op.h"
#include "sporeling/ops/view.h"

// Decompositions of the floating or complex matrices in the last two axes. Below, a matrix is m by
// n and k is the smaller of the two.
namespace sporeling {
namespace op {

/// Results keep the input's dtype whatever the `Autocast`. The public functions attach `backward`,
/// so that all the outputs are differentiated.
struct Decomposition {
  static constexpr size_t kAutocastInputs = 0;
  static constexpr bool kConstantResult = true;
  static constexpr Reads kReads = always(kOut | output_value(1) | output_value(2));
};

/// `Op` on complex matrices. Each input and output is real, with a last axis for the two parts.
template <class Op>
struct OfPairs : Op {
  TensorSpecs infer(TensorSpan pairs) const {
    Tensors parts;
    for (const Tensor& x : pairs) parts.push_back(select(x, -1, 0));
    TensorSpecs specs = Op::infer(parts);
    for (TensorSpec& spec : specs) spec.shape.push_back(2);
    return specs;
  }
  void visit(Visitor& v) const {
    if constexpr (requires { &Op::visit; }) Op::visit(v);
    v("pairs", true);
  }
};

/// (a) -> the lower factor.
struct Cholesky : Decomposition {
  static constexpr std::string_view kName = "Cholesky";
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
  void visit(Visitor& v) const { v("form", form); }
};

/// (a) -> the logarithm of the determinant's magnitude, and its sign.
struct LogDeterminant : Decomposition {
  static constexpr std::string_view kName = "LogMatrixDeterminant";
  static constexpr Reads kReads = always(kIn0 | output_value(1));
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (a) -> Q with k columns, R with k rows, and the rest of a square Q if `complete`.
struct Qr : Decomposition {
  static constexpr std::string_view kName = "Qr";
  bool complete;
  TensorSpecs infer(TensorSpan inputs) const;
  static Tensors backward(Backward& b);
  void visit(Visitor& v) const { v("complete", complete); }
};

/// (a) -> R with the Householder vectors below its diagonal, and their k scales, as in LAPACK.
struct Householder : Decomposition {
  static constexpr std::string_view kName = "Geqrf";
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (a) -> the descending singular values, and U and V with k columns, or with none.
struct Svd : Decomposition {
  static constexpr std::string_view kName = "Svd";
  bool vectors;
  void visit(Visitor& v) const { v("vectors", vectors); }
  TensorSpecs infer(TensorSpan inputs) const;
  static Tensors backward(Backward& b);
};

/// (a) -> the ascending eigenvalues, and the eigenvectors or a matrix of no columns.
struct Eigh : Decomposition {
  static constexpr std::string_view kName = "Eigh";
  bool vectors;
  void visit(Visitor& v) const { v("vectors", vectors); }
  TensorSpecs infer(TensorSpan inputs) const;
  static Tensors backward(Backward& b);
};

/// The same in no order, for any complex matrix.
struct Eig : Eigh {
  static constexpr std::string_view kName = "Eig";
  static Tensors backward(Backward& b);
};

}  // namespace op

// `cholesky` and `eigh` read the lower triangle of a Hermitian matrix, and give Hermitian
// gradients. Where eigenvalues or singular values are equal and what arrives at the factors does
// not determine the gradient, the backward pass raises.
/// The lower L with L Lᴴ = a. Raises if `a` is not positive definite.
Tensor cholesky(const Tensor& a);
/// The eigenvalues, and the eigenvectors as columns.
Tensors eigh(const Tensor& a);
/// The same for any square matrix, real or complex. Both are complex, and have no gradient.
Tensors eig(const Tensor& a);
// The values alone, which is quicker unless a gradient needs the vectors.
Tensor eigvalsh(const Tensor& a);
Tensor eigvals(const Tensor& a);
Tensor singular_values(const Tensor& a);

// The batch axes of `a` and `b` broadcast.
Tensor solve(const Tensor& a, const Tensor& b);
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool lower);
Tensor inverse(const Tensor& a);
/// The sign of the determinant, and the logarithm of its magnitude.
Tensors slogdet(const Tensor& a);

// With `complete` the orthogonal factors are square. A gradient may depend on the space of the
// added columns, and raises if it depends on their choice.
/// Q and R.
Tensors qr(const Tensor& a, bool complete = false);
/// S, U and V, with a = U diag(S) Vᴴ.
Tensors svd(const Tensor& a, bool complete = false);
/// The outputs of `op::Householder`, which have no gradient.
Tensors householder(const Tensor& a);

/// The conjugate transposes.
Tensor adjoint(const Tensor& a);

}  // namespace sporeling
