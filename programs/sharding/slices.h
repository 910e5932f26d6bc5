#pragma once

#include <functional>

#include "sporeling/programs/sharding/cuts.h"

// Moving a tensor between layouts. Every rank of the job must make the same moves.
namespace sporeling::sharding {

/// A group's members are in the order of their ranks.
enum class Exchange : uint8_t {
  Gather,      ///< Everyone's tensor, along a new first axis.
  Sum,         ///< Their sum.
  SumScatter,  ///< The member's own row of that sum.
  Swap,        ///< Row i goes to member i, and the result has the rows that arrive.
  Broadcast,   ///< The tensor of rank 0, for all the ranks of the job.
};

struct Job {
  int64_t rank = 0;
  /// Among the ranks that differ from this one in `digits` alone.
  std::function<Tensor(Exchange, const Tensor&, const Digits& digits)> exchange;
  /// What the exchanges serve at present, for errors.
  std::string_view op;
};
Job& job();

/// A rank's part of a tensor.
struct Slices {
  Shape shape;
  Tensor local;
  Cuts cuts;
  /// The ranks that differ in these hold terms, of which the tensor is the sum.
  Digits pending;
};

/// The same tensor with other cuts, and with its terms summed. It may view the memory of `x`.
Slices relaid(Slices x, const Cuts& cuts);

/// This rank's place among those that differ in `digits`.
int64_t position_among(const Digits& digits);

}  // namespace sporeling::sharding
