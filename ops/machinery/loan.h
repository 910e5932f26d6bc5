#pragma once

#include "sporeling/ops/booleans.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/visible.h"

namespace sporeling::detail {

/// Lends a CPU tensor's memory to code that may write it unseen, for as long as this lives.
class Loan {
 public:
  explicit Loan(const Tensor& x) {
    const Tensor lent = host_read(x, true);
    const Uninterpreted announced;
    tensor_ = in_visible_layout(lent.alias());
    prepare_write(tensor_);
    ++tensor_.storage().loans;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (!tensor_.storage().is_borrowed) make_booleans_plain(tensor_);
    ++tensor_.storage().version;
    --tensor_.storage().loans;
  }

  /// An alias, whose shape and strides nothing else can change.
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
};

}  // namespace sporeling::detail
