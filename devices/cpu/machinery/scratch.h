#pragma once

#include <array>

#include "sporeling/core/tensor.h"
#include "sporeling/devices/cpu/machinery/sanitized.h"

namespace sporeling::cpu {

/// Uninitialised working memory for `count` elements, on the stack if it is small.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) {
    const int64_t bytes = count * int64_t{sizeof(T)};
    if (bytes <= std::ssize(small_) && !kSanitized) return;
    large_ = Tensor::empty({bytes}, DType::UInt8, cpu_device());
    data_ = large_.data<T>();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return data_; }
  T& operator[](int64_t i) const { return data_[i]; }

 private:
  alignas(64) std::array<std::byte, 1024> small_;
  Tensor large_;
  T* data_ = reinterpret_cast<T*>(small_.data());
};

}  // namespace sporeling::cpu
