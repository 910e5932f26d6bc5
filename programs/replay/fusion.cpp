#include "sporeling/ops/followed.h"
#include "sporeling/ops/reduced.h"
#include "sporeling/programs/replay/grouping.h"
#include "sporeling/programs/replay/passes.h"

namespace sporeling::replay {
namespace {

using Step = Program::Step;
using Head = op::Followed::Head;
using End = op::Reduced::End;

/// How many steps a product may be put off to meet its chain. Its inputs live that much longer.
constexpr size_t kLongestDelay = 16;

/// A smaller value is still in the cache when a reduction reads it.
constexpr int64_t kFewestReduced = 1 << 21;

/// The step's op, if it is one of those in the variant.
template <class Variant, size_t kIndex = 0>
std::optional<Variant> as_one_of(const Step& step) {
  if constexpr (kIndex < std::variant_size_v<Variant>) {
    const auto* op = attributes_if<std::variant_alternative_t<kIndex, Variant>>(step);
    return op != nullptr ? Variant(*op) : as_one_of<Variant, kIndex + 1>(step);
  }
  return std::nullopt;
}

class Fusion {
 public:
  Fusion(Program& program, size_t first) : program_(program), usage_(program), first_(first) {}

  void rewrite() {
    std::vector<Group> groups = take_groups(program_, usage_, first_);
    for (size_t i = 0; i < groups.size(); ++i) {
      Group& group = groups[i];
      const bool is_chain = is_chainable(program_, group[0]);
      if (const std::optional<Step> head = is_chain ? take_head(group) : std::nullopt) {
        program_.steps.push_back(followed(*head, group));
      } else if (is_chain && i + 1 < groups.size() && ends_in(group, groups[i + 1][0])) {
        program_.steps.push_back(reduced(group, groups[++i][0]));
      } else {
        program_.steps.push_back(group.size() > 1 ? chained(group) : std::move(group[0]));
      }
    }
  }

 private:
  /// What a value is to the latest chain that has met it.
  struct Role {
    size_t turn = 0;
    bool is_inner = false;
    size_t operand = 0;
    size_t reads = 0;
  };

  static size_t reads_by(std::span<const Step> steps, size_t x) {
    size_t count = 0;
    for (const Step& step : steps) count += std::ranges::count(step.inputs, x);
    return count;
  }

  /// Takes back the latest product that the group reads, if it can wait until now.
  std::optional<Step> take_head(const Group& group) {
    std::vector<Step>& steps = program_.steps;
    const size_t model = group[0].outputs[0];
    if (element_count("replay", program_.values[model].spec.shape) == 1) return std::nullopt;
    const size_t earliest = steps.size() - std::min(steps.size() - first_, kLongestDelay);
    for (size_t i = steps.size(); i-- > earliest;) {
      if (steps[i].guard.defined()) break;
      if (steps[i].outputs.size() != 1 || !as_one_of<Head>(steps[i])) continue;
      const size_t y = steps[i].outputs[0];
      const auto later = std::span(steps).subspan(i + 1);
      const auto disturbs_it = [&](const Step& step) { return disturbs(usage_, step, steps[i]); };
      if (!are_alike(program_, y, model) || reads_by(group, y) == 0 || reads_by(later, y) > 0 ||
          std::ranges::any_of(later, disturbs_it)) {
        continue;
      }
      Step head = std::move(steps[i]);
      steps.erase(steps.begin() + static_cast<ptrdiff_t>(i));
      return head;
    }
    return std::nullopt;
  }

  Step followed(const Step& head, const Group& group) {
    const size_t y = head.outputs[0];
    Step step{.op = &detail::definition<op::Followed>, .inputs = {y}};
    const bool keeps_head = usage_.reads[y] > reads_by(group, y);
    if (keeps_head) step.outputs.push_back(y);
    step.attributes = std::make_shared<op::Followed>(
        as_one_of<Head>(head).value(), head.inputs.size(), keeps_head, link(group, step));
    const Program::Numbers operands = std::exchange(step.inputs, head.inputs);
    step.inputs.append(operands.begin() + 1, operands.end());
    return step;
  }

  /// Whether `next` is a reduction, and all that needs the group.
  bool ends_in(const Group& group, const Step& next) {
    const size_t y = group.back().outputs[0];
    const TensorSpec& spec = program_.values[y].spec;
    if (!as_one_of<End>(next) || next.inputs[0] != y || !is_floating(spec.dtype) ||
        element_count("replay", spec.shape) < kFewestReduced) {
      return false;
    }
    Step chain{};
    link(group, chain);
    return chain.outputs.size() == 1 && usage_.reads[y] == 1;
  }

  Step reduced(const Group& group, const Step& end) {
    Step step{.op = &detail::definition<op::Reduced>};
    step.attributes = std::make_shared<op::Reduced>(link(group, step), as_one_of<End>(end).value(),
                                                    program_.values[end.outputs[0]].spec);
    step.outputs = end.outputs;
    return step;
  }

  Step chained(const Group& group) {
    Step step{.op = &detail::definition<op::Chain>};
    step.attributes = std::make_shared<op::Chain>(link(group, step));
    return step;
  }

  /// Adds the chain's inputs and outputs to those of `step`.
  op::Chain link(const Group& group, Step& step) {
    const size_t turn = ++turn_;
    const auto meet = [&](size_t x, bool is_inner) {
      roles_[x] = {.turn = turn, .is_inner = is_inner, .operand = step.inputs.size()};
      if (!is_inner) step.inputs.push_back(x);
    };
    for (const size_t x : std::exchange(step.inputs, {})) meet(x, false);
    for (const Step& held : group) {
      for (const size_t x : held.inputs) {
        if (roles_[x].turn != turn) meet(x, false);
        ++roles_[x].reads;
      }
      meet(held.outputs[0], true);
    }
    const Program::Value& model = program_.values[group[0].outputs[0]];
    op::Chain chain{model.spec.shape, memory_order(model.strides)};
    chain.links.reserve(group.size());
    Program::Numbers free_buffers;
    for (const Step& held : group) {
      const size_t y = held.outputs[0];
      op::Chain::Link link{static_cast<const op::Elementwise*>(held.op),
                           *static_cast<const op::ElementwiseTypes*>(held.attributes.get())};
      if (usage_.reads[y] > roles_[y].reads) {
        step.outputs.push_back(y);
      } else if (free_buffers.empty()) {
        link.buffer = chain.buffer_count++;
      } else {
        link.buffer = free_buffers.back();
        free_buffers.pop_back();
      }
      for (const size_t x : held.inputs) {
        Role& role = roles_[x];
        link.operands.push_back(role.operand);
        if (!role.is_inner || --role.reads > 0) continue;
        const auto buffer = chain.links[role.operand - step.inputs.size()].buffer;
        if (buffer) free_buffers.push_back(*buffer);
      }
      roles_[y].operand = step.inputs.size() + chain.links.size();
      chain.links.push_back(std::move(link));
    }
    return chain;
  }

  Program& program_;
  Usage usage_;
  size_t first_;
  std::vector<Role> roles_{program_.values.size()};
  size_t turn_ = 0;
};

}  // namespace

void fuse(Program& program, size_t first) { Fusion(program, first).rewrite(); }

}  // namespace sporeling::replay
