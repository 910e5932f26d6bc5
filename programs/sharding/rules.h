#pragma once

#include <optional>
#include <vector>

#include "sporeling/ops/reduce.h"
#include "sporeling/programs/sharding/slices.h"

// Which axes of an op's tensors may be cut, by class of op.
namespace sporeling::sharding {

/// Axes with one label are cut alike, as far as they are longer than 1.
using Labels = Dims;
inline constexpr int64_t kWhole = -1;

struct Rule {
  std::vector<Labels> inputs;
  /// An output that lacks a label is a sum over its axis. None if the op writes its first input.
  std::vector<Labels> outputs;
  /// An input that is added to the result, and so must count once.
  std::optional<size_t> addend;
  /// In place of the op on the slices. The cuts have labels for axes.
  std::function<Tensors(Tensors& slices, const Cuts&)> run;
  /// Whether `run` combines the ranks' results itself, so that they are no terms of a sum.
  bool combines = false;
};

/// None for an op that needs its inputs whole.
std::optional<Rule> rule_for(const detail::OpDef& op, const KernelCall& call);

/// The op from others on whole tensors, if that is how it is split.
std::optional<Tensors> composed(const detail::OpDef& op, const KernelCall& call);

/// The attributes of a sum, mean, norm, product or extreme. Null for any other op.
const op::Reduction* as_reduction(const detail::OpDef& op, const void* attributes);

/// The digits of those cuts whose label is not among `labels`.
Digits absent_from(const Labels& labels, const Cuts& cuts);

}  // namespace sporeling::sharding
