#include "sporeling/programs/replay/passes.h"

#include <numeric>
#include <ranges>

#include "sporeling/ops/batch_statistics.h"
#include "sporeling/ops/ops.h"
#include "sporeling/ops/view_calls.h"
#include "sporeling/programs/replay/grouping.h"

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

size_t add_result(Program& program, TensorSpec spec) {
  program.values.push_back({Program::Value::Source::Result, std::move(spec)});
  return program.values.size() - 1;
}

template <class... Op>
bool is_any_of(const Step& step) {
  return (... || (attributes_if<Op>(step) != nullptr));
}

template <class Op>
bool has_step(const Program& program) {
  return std::ranges::any_of(program.steps, is_any_of<Op>);
}

bool cannot_raise(const Step& step) {
  return step.op->kind == OpKind::Elementwise || step.op->kind == OpKind::View ||
         is_any_of<op::Cast, op::MatMul, op::Conv, op::ConvInputGrad, op::ConvWeightGrad>(step);
}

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

void fold_batch_norms(Program& program, const std::vector<bool>& sources) {
  if (!has_step<op::BatchNormInfer>(program)) return;
  const Usage usage(program);
  const std::vector<bool> stable = derived_only_from(program, usage, sources);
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
      weights.outputs.push_back(add_result(program, program.values[like].spec));
    }
    folded.inputs = {folded.inputs[0], weights.outputs[0], weights.outputs[1]};
    folded.outputs = step.outputs;
    steps.push_back(std::move(weights));
    steps.push_back(std::move(folded));
  }
  program.steps = std::move(steps);
}

void split_batch_norms(Program& program) {
  if (!has_step<op::BatchNormTrain>(program)) return;
  std::vector<bool> leads_a_chain(program.values.size());
  for (const Step& step : program.steps) {
    if (!is_chainable(program, step)) continue;
    for (const size_t x : step.inputs) {
      if (are_alike(program, x, step.outputs[0])) leads_a_chain[x] = true;
    }
  }
  for (Step& step : std::exchange(program.steps, {})) {
    const auto* norm = attributes_if<op::BatchNormTrain>(step);
    // A chain spreads an operand over the planes of an image more slowly than the norm does.
    if (norm == nullptr || !leads_a_chain[step.outputs[0]] ||
        program.values[step.inputs[0]].strides.size() < 2 ||
        program.values[step.inputs[0]].strides[1] != 1 ||
        !are_alike(program, step.inputs[0], step.outputs[0])) {
      program.steps.push_back(std::move(step));
      continue;
    }
    const TensorSpec image = program.values[step.outputs[0]].spec;
    TensorSpec operand = {Shape(image.shape.size() - 1, 1), widened(image.dtype)};
    operand.shape[0] = image.shape[1];
    Step measuring{.op = &detail::definition<op::BatchStatistics>,
                   .attributes = std::make_shared<op::BatchStatistics>(norm->epsilon),
                   .inputs = step.inputs,
                   .outputs = {step.outputs[1], step.outputs[2]}};
    Step mapping{.op = &op::kNormalize,
                 .attributes = std::make_shared<op::ElementwiseTypes>(operand.dtype, image.dtype),
                 .inputs = {step.inputs[0]},
                 .outputs = {step.outputs[0]}};
    while (mapping.inputs.size() < op::kNormalize.arity) {
      measuring.outputs.push_back(add_result(program, operand));
      mapping.inputs.push_back(measuring.outputs.back());
    }
    program.steps.push_back(std::move(measuring));
    program.steps.push_back(std::move(mapping));
  }
}

void read_through_aliases(Program& program) {
  if (!has_step<op::Alias>(program)) return;
  const Usage usage(program);
  std::vector<size_t> source(program.values.size());
  std::iota(source.begin(), source.end(), 0);
  for (Step& step : program.steps) {
    if (attributes_if<op::Alias>(step) != nullptr && !usage.is_written(step.inputs[0]) &&
        !usage.is_written(step.outputs[0])) {
      source[step.outputs[0]] = source[step.inputs[0]];
    } else if (step.op->has_kernels()) {
      for (size_t& x : step.inputs) x = source[x];
    }
  }
}

void drop_dead_steps(Program& program, size_t first) {
  std::vector<size_t> reads = Usage(program).reads;
  const auto rest = std::span(program.steps).subspan(first);
  for (Step& step : rest | std::views::reverse) {
    if (!cannot_raise(step) || reads[step.outputs[0]] > 0) continue;
    for (const size_t x : step.inputs) --reads[x];
    step.op = nullptr;
  }
  std::erase_if(program.steps, [](const Step& step) { return step.op == nullptr; });
}

}  // namespace sporeling::replay
