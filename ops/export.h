#pragma once

#include "sporeling/ops/booleans.h"
#include "sporeling/ops/op.h"

namespace sporeling::detail {

/// Lends a CPU tensor's memory to code that may write it unseen, for as long as this lives.
class Export {
 public:
  explicit Export(const Tensor& x) : tensor_(x.alias()), storage_(x.storage()) {
    prepare_write(x);
    ++storage_.exports;
  }
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;
  ~Export() {
    if (storage_.owner == nullptr) make_booleans_plain(tensor_);
    ++storage_.version;
    --storage_.exports;
  }

  /// An alias, whose shape and strides nothing else can change.
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
  Storage& storage_;
};

}  // namespace sporeling::detail
