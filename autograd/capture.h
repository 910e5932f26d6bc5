#pragma once

#include <unordered_set>
#include <vector>

#include "sporeling/core/mode.h"

namespace sporeling::autograd {

/// While one lives, its thread's tape records nothing, and lists here the tracked tensors that ops
/// read. They are all that a stretch of code depends on, however it got hold of them.
class Capture {
 public:
  void add(const Tensor& tensor) {
    if (seen_.insert(tensor.impl().get()).second) tensors_.push_back(tensor);
  }
  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  detail::Scoped<Capture*> scope_{detail::mode().capture, this};
  std::unordered_set<const detail::TensorImpl*> seen_;
  std::vector<Tensor> tensors_;
};

}  // namespace sporeling::autograd
