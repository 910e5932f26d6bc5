#include "sporeling/programs/sharding/run.h"

#include <numeric>

#include "sporeling/ops/basics.h"
#include "sporeling/programs/sharding/block.h"
#include "sporeling/programs/sharding/rules.h"

namespace sporeling::sharding {
namespace {

using detail::OpDef;

bool is_pointwise(const OpDef& op) {
  return op.kind == OpKind::Elementwise || op.name == op::Cast::kName;
}

/// The block of `x`, if `x` is all of it and its values are yet to be made.
Block* unmade(const Tensor& x) {
  Block* block = block_behind(x);
  const bool is_open = block != nullptr && !block->flat.local.defined() && block->weight == 0;
  return is_open && block->is_all(x) && block->dtype == x.dtype() ? block : nullptr;
}

/// Notes a fill, or an elementwise step after one, for when the values are needed.
bool put_off(const OpDef& op, KernelCall& call) {
  constexpr size_t kMostSteps = 3;
  const Tensor& x = call.inputs[0];
  Block* block = unmade(x);
  if (block == nullptr || !std::ranges::all_of(call.inputs.subspan(1), &Tensor::is_literal)) {
    return false;
  }
  if (op.name == op::Random::kName) {
    block->filling = {x.dtype(), {}, *static_cast<const op::Random*>(call.attributes)};
    return true;
  }
  if (op.name == op::Copy::kName) {
    block->filling = {x.dtype(), call.inputs[1]};
    return true;
  }
  if (!is_pointwise(op) || !call.outputs.empty() || !block->filling ||
      block->filling->then.size() == kMostSteps) {
    return false;
  }
  std::optional<Filling>& filling = block_behind(call.allocate())->filling = block->filling;
  Tensors inputs(call.inputs.begin(), call.inputs.end());
  inputs[0] = {};
  filling->then.emplace_back(
      [&op, attributes = op.copy_attributes(call.attributes), inputs](const Tensor& values) {
        Tensors operands = inputs;
        operands[0] = values;
        return detail::apply(op, attributes.get(), operands)[0];
      });
  return true;
}

/// Takes the labels off the axes of size 1, and returns the greatest divisor of each one's sizes.
Dims label_sizes(Rule& rule, const KernelCall& call) {
  Dims sizes(2 * kMaxRank, 0);
  const auto note = [&](Labels& labels, const Shape& shape) {
    for (size_t i = 0; i < labels.size(); ++i) {
      if (shape[i] == 1) labels[i] = kWhole;
      if (labels[i] != kWhole) sizes[labels[i]] = std::gcd(sizes[labels[i]], shape[i]);
    }
  };
  for (size_t i = 0; i < call.inputs.size(); ++i) note(rule.inputs[i], call.inputs[i].shape());
  for (size_t i = 0; i < call.specs.size(); ++i) note(rule.outputs[i], call.specs[i].shape);
  return sizes;
}

/// The cuts of the labels. Where the inputs differ, the one that would cost most to move wins.
Cuts choose(Rule& rule, const KernelCall& call, const std::vector<Cuts>& present, size_t targets) {
  const Dims sizes = label_sizes(rule, call);
  Dims order = all_axes(std::ssize(call.inputs));
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
    const Tensor& x = call.inputs[i];
    return std::pair(i == 0 && targets > 0, std::min(x.numel(), x.extent()) * item_size(x.dtype()));
  });
  Cuts chosen;
  for (const int64_t i : order) {
    for (Cut cut : present[i]) {
      cut.axis = rule.inputs[i][cut.axis];
      if (cut.axis != kWhole) try_add(chosen, cut, sizes[cut.axis]);
    }
  }
  return chosen;
}

Cuts cuts_for(const Labels& labels, const Cuts& chosen) {
  Cuts cuts;
  for (Cut cut : chosen) {
    cut.axis = std::ranges::find(labels, cut.axis) - labels.begin();
    if (cut.axis < std::ssize(labels)) cuts.push_back(cut);
  }
  return cuts;
}

/// Two sums over the same ranks are added term by term, so that one exchange serves both.
Digits common_terms(const OpDef& op, TensorSpan inputs, const std::vector<Cuts>& present) {
  if (&op != &op::kAdd || inputs[0].shape() != inputs[1].shape() || present[0] != present[1])
    return {};
  const Block* a = block_behind(inputs[0]);
  const Block* b = block_behind(inputs[1]);
  const bool are_alike = a != nullptr && b != nullptr && a->flat.pending == b->flat.pending &&
                         is_floating(inputs[0].dtype()) && is_floating(inputs[1].dtype());
  return are_alike ? a->flat.pending : Digits();
}

/// Runs the op on whole tensors. Results with the rows of the first input are then cut as those
/// were, or one rare op would end the parallel work on a batch.
Tensors run_whole(const OpDef& op, const KernelCall& call, const Cuts& of_first) {
  Tensors wholes;
  for (const Tensor& x : call.inputs) wholes.push_back(read(x, {}).local);
  Tensors outputs = detail::apply(op, call.attributes, wholes);
  for (size_t i = 0; i < op.overwritten_count(call.attributes); ++i) {
    write(call.inputs[i], {wholes[i].shape(), wholes[i]});
  }
  const Cuts of_rows = cuts_for({0}, of_first);
  for (Tensor& y : outputs) {
    if (of_rows.empty() || y.rank() == 0 || y.numel() == 0 || y.size(0) != wholes[0].size(0))
      continue;
    y = in_block({y.shape(), clone(read(y, of_rows).local), of_rows});
  }
  return outputs;
}

Tensors run_by_rule(const OpDef& op, const KernelCall& call) {
  const TensorSpan inputs = call.inputs;
  std::vector<Cuts> present;
  for (const Tensor& x : inputs) present.push_back(cuts_of(x));
  const Digits terms = common_terms(op, inputs, present);
  if (terms.empty() && std::ranges::all_of(present, &Cuts::empty)) return run_whole(op, call, {});
  if (std::optional<Tensors> outputs = composed(op, call)) return *outputs;
  std::optional<Rule> rule = rule_for(op, call);
  const auto is_empty = [](const Tensor& x) { return x.numel() == 0; };
  if (!rule || (op.name != op::Concat::kName && op.overwritten == nullptr &&
                std::ranges::any_of(inputs, is_empty))) {
    return run_whole(op, call, present[0]);
  }

  const size_t targets = op.overwritten_count(call.attributes);
  const Cuts chosen = choose(*rule, call, present, targets);
  const auto pending_of = [&](const Labels& labels) {
    return !terms.empty() || rule->combines ? terms : absent_from(labels, chosen);
  };
  const Digits pending = pending_of(targets > 0 ? rule->inputs[0] : rule->outputs[0]);
  std::vector<Slices> parts;
  Tensors slices;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_term = !terms.empty() || rule->addend == i;
    parts.push_back(
        read(inputs[i], cuts_for(rule->inputs[i], chosen), is_term ? pending : Digits()));
    slices.push_back(parts[i].local);
  }
  Tensors outputs =
      rule->run ? rule->run(slices, chosen) : detail::apply(op, call.attributes, slices);
  for (size_t i = 0; i < targets; ++i) write(inputs[i], parts[i]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Labels& labels = rule->outputs[i];
    outputs[i] =
        as_tensor({call.specs[i].shape, outputs[i], cuts_for(labels, chosen), pending_of(labels)});
  }
  return outputs;
}

/// Keeps `y`, which has an element for each of `source`, known as a weight's cast or as a slice.
Tensor with_origin(const OpDef& op, const Tensor& y, const Block& source) {
  const bool is_cast = source.weight != 0 && op.name == op::Cast::kName;
  if (y.numel() != source.flat.shape[0] || !(is_cast || source.part_of)) return y;
  Tensor result = block_behind(y) != nullptr ? y : in_block({y.shape(), y});
  block_behind(result)->weight = source.weight;
  block_behind(result)->part_of = source.part_of;
  return result;
}

/// For an op on all of a slice that has left its graph, of which only a total has a sure meaning.
Tensor total_of_whole(const OpDef& op, const KernelCall& call, const Block& block) {
  const op::Reduction* given = as_reduction(op, call.attributes);
  const bool counts = (op.name == op::Norm::kName || op.name == op::SumOfSquares::kName) &&
                      static_cast<const op::SumOfSquares*>(given)->divisor != 1;
  if (given == nullptr || counts || element_count(op.name, call.specs[0].shape) != 1) {
    fail<Error>(op.name, "outside a graph, this rank's slice of a gradient takes only elementwise ",
                "ops and totals, but got one of the whole shape ", block.part_of->shape,
                ". Call the op inside a Cell or a 'jit' function, or read the slice with asnumpy");
  }
  Slices whole = *block.part_of;
  whole.local = block.flat.local;
  const std::shared_ptr<const void> attributes = op.copy_attributes(given);
  const_cast<op::Reduction*>(as_reduction(op, attributes.get()))->axes =
      all_axes(std::ssize(whole.shape));
  const Tensor total = detail::apply(op, attributes.get(), Tensors{in_block(whole)})[0];
  return detail::cheap_reshape(read(total, {}).local, call.specs[0].shape);
}

/// The block of a slice that has left its graph and is among the inputs, or else of the first.
const Block* origin_of(TensorSpan inputs) {
  for (const Tensor& x : inputs) {
    const Block* block = block_behind(x);
    if (block != nullptr && block->part_of && x.numel() == block->flat.shape[0]) return block;
  }
  const Block* first = block_behind(inputs[0]);
  return first != nullptr && first->is_all(inputs[0]) ? first : nullptr;
}

}  // namespace

void run_split(const OpDef& op, KernelCall& call) {
  const detail::Scoped<std::string_view> serving(job().op, op.name);
  if (put_off(op, call)) return;
  const Block* origin = origin_of(call.inputs);
  const auto overwrite = [&](const Tensor& target, const Tensor& value) {
    if (value.is_literal()) return write(target, {target.shape(), value});
    const Tensor all = broadcast_to(value, target.shape());
    write(target, read(all, cuts_of(all)));
    Block* block = block_behind(target);
    if (origin != nullptr && origin->part_of && block != nullptr && block->weight == 0 &&
        block->flat.shape == origin->flat.shape) {
      block->part_of = origin->part_of;
    }
  };
  if (op.name == op::Copy::kName) return overwrite(call.inputs[0], call.inputs[1]);
  const bool is_part = origin != nullptr && origin->part_of && !origin->part_of->cuts.empty();
  if (is_part && !is_pointwise(op) && op.overwritten == nullptr) {
    return call.outputs.push_back(total_of_whole(op, call, *origin));
  }
  Tensors outputs = run_by_rule(op, call);
  if (!call.outputs.empty()) return overwrite(call.outputs[0], outputs[0]);
  if (origin != nullptr && is_pointwise(op)) outputs[0] = with_origin(op, outputs[0], *origin);
  call.outputs = std::move(outputs);
}

}  // namespace sporeling::sharding
