#include "sporeling/programs/replay/passes.h"

#include <list>
#include <unordered_map>

#include "sporeling/ops/chain.h"
#include "sporeling/ops/ops.h"

namespace sporeling::replay {
namespace {

using Step = Program::Step;

/// (scale, shift, mean, variance, weight[, bias]) -> a weight and a bias.
struct FoldedNorm {
  static constexpr std::string_view kName = "FoldedNorm";
  double epsilon;
  Tensors compose(TensorSpan x) const {
    const Tensor factor = cast(x[0], DType::Float64) * rsqrt(cast(x[3], DType::Float64) + epsilon);
    Shape per_output(x[4].rank(), 1);
    per_output[0] = -1;
    const Tensor offset = cast(x.size() > 5 ? x[5] - x[2] : -x[2], DType::Float64);
    return {x[4] * cast(detail::cheap_reshape(factor, per_output), x[4].dtype()),
            cast((offset * factor) + x[1], x[4].dtype())};
  }
};

/// Holds elementwise steps back until another step needs a result of theirs.
class Fusion {
 public:
  Fusion(Program& program, size_t first)
      : program_(program), usage_(program), run_of_(program.values.size()) {
    std::vector<Step> given = std::exchange(program.steps, {});
    for (Step& step : given) {
      if (&step < given.data() + first) {
        program.steps.push_back(std::move(step));
      } else if (is_fusable(step)) {
        hold(std::move(step));
      } else {
        make_way_for(step);
        program.steps.push_back(std::move(step));
      }
    }
    while (!runs_.empty()) emit(&runs_.front());
  }

 private:
  using Run = std::vector<Step>;

  bool is_fusable(const Step& step) const {
    return step.op->kind == OpKind::Elementwise &&
           step.op->kernel(DeviceKind::Cpu).run != nullptr &&
           program_.values[step.outputs[0]].is_on_cpu &&
           !program_.values[step.outputs[0]].spec.shape.contains(0);
  }

  void hold(Step step) {
    const Program::Value& result = program_.values[step.outputs[0]];
    Run* own = nullptr;
    for (const size_t x : step.inputs) {
      Run* other = run_of_[x];
      if (other == nullptr || other == own) continue;
      const Program::Value& value = program_.values[x];
      if (value.spec.shape != result.spec.shape || value.strides != result.strides) {
        emit(other);
      } else if (own == nullptr) {
        own = other;
      } else {
        if (own->size() < other->size()) std::swap(own, other);
        for (Step& moved : *other) {
          run_of_[moved.outputs[0]] = own;
          own->push_back(std::move(moved));
        }
        forget(other);
      }
    }
    if (own == nullptr) own = &runs_.emplace_back();
    run_of_[step.outputs[0]] = own;
    own->push_back(std::move(step));
  }

  void make_way_for(const Step& step) {
    for (const size_t x : step.inputs) {
      if (run_of_[x] != nullptr) emit(run_of_[x]);
    }
    // Two older tensors may be one memory in another run.
    const bool is_barrier = step.op->name == "SpareSource" || step.guard.defined() ||
                            std::ranges::any_of(targets_of(step), [&](size_t target) {
                              return usage_.is_older(target);
                            });
    const auto is_overwritten = [&](size_t x) {
      return std::ranges::any_of(
          targets_of(step), [&](size_t target) { return usage_.owner(target) == usage_.owner(x); });
    };
    if (!is_barrier && targets_of(step).empty()) return;
    for (auto next = runs_.begin(); next != runs_.end();) {
      Run& run = *next++;
      const auto reads_it = [&](const Step& held) {
        return std::ranges::any_of(held.inputs, is_overwritten);
      };
      if (is_barrier || std::ranges::any_of(run, reads_it)) emit(&run);
    }
  }

  void forget(const Run* run) {
    runs_.remove_if([run](const Run& other) { return &other == run; });
  }

  void emit(Run* run) {
    Step step = run->size() == 1 ? run->front() : chained(*run);
    for (const Step& held : *run) run_of_[held.outputs[0]] = nullptr;
    forget(run);
    if (!step.outputs.empty()) program_.steps.push_back(std::move(step));
  }

  Step chained(const Run& run) const {
    Step step{.op = &detail::definition<op::Chain>};
    std::unordered_map<size_t, size_t> operand_of;
    std::unordered_map<size_t, size_t> inner_reads;
    for (const Step& held : run) {
      for (const size_t x : held.inputs) {
        if (run_of_[x] == &run) {
          ++inner_reads[x];
        } else if (operand_of.try_emplace(x, step.inputs.size()).second) {
          step.inputs.push_back(x);
        }
      }
    }
    const Program::Value& model = program_.values[run[0].outputs[0]];
    auto chain = std::make_shared<op::Chain>(model.spec.shape, memory_order(model.strides));
    std::vector<size_t> free_buffers;
    for (const Step& held : run) {
      const size_t y = held.outputs[0];
      op::Chain::Link link{static_cast<const op::Elementwise*>(held.op),
                           *static_cast<const op::ElementwiseTypes*>(held.attributes.get())};
      if (usage_.reads[y] > inner_reads[y]) {
        step.outputs.push_back(y);
      } else if (free_buffers.empty()) {
        link.buffer = chain->buffer_count++;
      } else {
        link.buffer = free_buffers.back();
        free_buffers.pop_back();
      }
      for (const size_t x : held.inputs) {
        link.operands.push_back(operand_of.at(x));
        if (run_of_[x] != &run || --inner_reads[x] > 0) continue;
        const auto buffer = chain->links[operand_of.at(x) - step.inputs.size()].buffer;
        if (buffer) free_buffers.push_back(*buffer);
      }
      operand_of[y] = step.inputs.size() + chain->links.size();
      chain->links.push_back(std::move(link));
    }
    step.attributes = std::move(chain);
    return step;
  }

  Program& program_;
  Usage usage_;
  /// None of them needs a result of another.
  std::list<Run> runs_;
  std::vector<Run*> run_of_;
};

}  // namespace

std::vector<bool> derived_only_from(const Program& program, const Usage& usage,
                                    std::vector<bool> sources) {
  std::vector<bool> derived = std::move(sources);
  derived.resize(program.values.size());
  for (size_t x = 0; x < derived.size(); ++x) derived[x] = derived[x] && !usage.is_written(x);
  for (const Step& step : program.steps) {
    const bool holds =
        std::ranges::all_of(step.inputs, [&](size_t x) { return derived[x]; }) &&
        std::ranges::none_of(step.outputs, [&](size_t y) { return usage.is_written(y); });
    for (const size_t y : step.outputs) derived[y] = holds;
  }
  return derived;
}

void fold_batch_norms(Program& program, const std::vector<bool>& stable) {
  const Usage usage(program);
  const auto has_stable_weights = [&](const Step& step) {
    return std::all_of(step.inputs.begin() + 1, step.inputs.end(),
                       [&](size_t x) { return x < stable.size() && stable[x]; });
  };
  std::vector<Step> steps;
  std::optional<size_t> convolution;
  for (Step& step : program.steps) {
    const auto* norm = attributes_if<op::BatchNormInfer>(step);
    if (norm == nullptr || !convolution || steps[*convolution].outputs[0] != step.inputs[0] ||
        usage.reads[step.inputs[0]] > 1 || !has_stable_weights(step) ||
        program.values[step.inputs[0]].spec.dtype != program.values[step.inputs[1]].spec.dtype) {
      if (!targets_of(step).empty()) convolution.reset();
      if (attributes_if<op::Conv>(step) != nullptr && has_stable_weights(step)) {
        convolution = steps.size();
      }
      steps.push_back(std::move(step));
      continue;
    }
    Step folded = std::move(steps[*convolution]);
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(*convolution));
    convolution.reset();
    Step weights{.op = &detail::definition<FoldedNorm>,
                 .attributes = std::make_shared<FoldedNorm>(norm->epsilon),
                 .inputs = {step.inputs.begin() + 1, step.inputs.end()}};
    weights.inputs.append(folded.inputs.begin() + 1, folded.inputs.end());
    for (const size_t like : {folded.inputs[1], step.inputs[2]}) {
      weights.outputs.push_back(program.values.size());
      program.values.push_back({Program::Value::Source::Result, program.values[like].spec});
    }
    folded.inputs = {folded.inputs[0], weights.outputs[0], weights.outputs[1]};
    folded.outputs = step.outputs;
    steps.push_back(std::move(weights));
    steps.push_back(std::move(folded));
  }
  program.steps = std::move(steps);
}

void fuse_elementwise(Program& program, size_t first) { Fusion(program, first); }

}  // namespace sporeling::replay
