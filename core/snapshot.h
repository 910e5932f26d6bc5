#pragma once

#include "sporeling/core/tensor.h"

namespace sporeling::detail {

/// A tensor's value as of now. It shares the tensor's memory until that is about to be written,
/// and only then gets a copy. So a value that the tape has saved can never be overwritten.
class Snapshot {
 public:
  Snapshot() = default;
  explicit Snapshot(Tensor value) { take(std::move(value)); }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot() { release(); }

  /// Only for one that is empty.
  void take(Tensor value);
  /// Undefined while it is empty, as after `release`.
  Tensor value() const;
  void release();

  /// To be called before any write to `target`: moves the snapshots of its storage to memory from
  /// `clone`, each at most once, and counts the write.
  static void prepare_write(const Tensor& target, Tensor (*clone)(const Tensor&));
  /// Moves them beforehand, with one call of `clone` for each tensor, and no lock held meanwhile.
  static void move_singly(Storage& storage, Tensor (*clone)(const Tensor&));

 private:
  /// Takes this off its storage's list, whose lock is held.
  void unlink();

  Tensor value_;
  /// The storage whose list this is on, or once was. Kept alive for the sake of its lock.
  Ref<Storage> source_;
  Snapshot* next_ = nullptr;
  Snapshot** link_to_this_ = nullptr;
};

}  // namespace sporeling::detail
