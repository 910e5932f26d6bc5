#pragma once

#include <string>

#include "sporeling/core/tensor.h"

namespace sporeling::ascend {

/// One rank's end of an HCCL group, on one card.
///
/// Its exchanges are queued on the card's stream, and nothing waits for them. Their inputs are
/// contiguous, and all ranks must make the same calls in the same order.
class Communicator {
 public:
  /// What one rank makes, and gives to all the others for `invited`.
  static std::string invitation(Device& card);
  /// These two wait for the other ranks.
  static Communicator invited(Device& card, const std::string& invitation, uint32_t size,
                              uint32_t rank);
  static Communicator listed(Device& card, const std::string& table_path, uint32_t rank);

  int64_t size() const { return size_; }

  /// The sum or the product of float32 tensors. With `scatter`, this rank's share of its rows.
  Tensor reduce(const Tensor& x, bool multiply, bool scatter) const;
  /// The ranks' tensors along a new first axis.
  Tensor gather(const Tensor& x) const;
  /// Sends row i to rank i, and returns the rows that arrive.
  Tensor exchange(const Tensor& x) const;
  /// Overwrites `x`, which nothing else has seen, with the tensor of `root`.
  void broadcast(const Tensor& x, uint32_t root) const;

  /// Waits for the card. It must come before the card is closed.
  void close();

 private:
  explicit Communicator(Device& card) : card_(&card) {}
  void announce(const Tensor& x) const;

  Device* card_;
  void* handle_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace sporeling::ascend
