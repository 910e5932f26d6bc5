#pragma once

#include "sporeling/core/dispatcher.h"

namespace sporeling {

/// Each file of kernels defines one of these, with a function that registers them. The device
/// calls `register_all` as it opens, so no list names the files.
template <DeviceKind kKind>
class KernelFile {
 public:
  explicit KernelFile(void (*add)()) : add_(add), next_(std::exchange(last_, this)) {}

  static void register_all() {
    for (const KernelFile* file = last_; file != nullptr; file = file->next_) file->add_();
  }

 private:
  static inline constinit const KernelFile* last_ = nullptr;
  void (*add_)();
  const KernelFile* next_;
};

}  // namespace sporeling
