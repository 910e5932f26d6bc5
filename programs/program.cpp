#include "sporeling/programs/program.h"

#include "sporeling/ops/copy.h"
#include "sporeling/ops/random.h"

namespace sporeling {
namespace {

Tensors outputs_of(const Program::Step& step, TensorSpan inputs) {
  if (step.op != &detail::definition<op::Random>) {
    return detail::apply(*step.op, step.attributes.get(), inputs);
  }
  op::Random draw = *static_cast<const op::Random*>(step.attributes.get());
  draw.stream = default_generator().next();
  return detail::apply(draw, inputs);
}

}  // namespace

std::vector<std::byte> bytes_of(const Tensor& x) {
  std::vector<std::byte> bytes(x.nbytes());
  to_host(x, bytes.data());
  return bytes;
}

std::optional<Tensors> Program::run(TensorSpan arguments) const {
  if (arguments.size() != inputs.size()) {
    fail<ValueError>("Program", "there must be ", inputs.size(), " inputs, but got ",
                     arguments.size());
  }
  // The steps hold the casts that were made.
  const Autocast as_traced(std::nullopt);
  std::vector<size_t> reads_left(values.size());
  for (const Step& step : steps) {
    for (const size_t number : step.inputs) ++reads_left[number];
  }
  for (const size_t number : outputs) ++reads_left[number];

  std::vector<Tensor> live(values.size());
  const auto give = [&](const Numbers& numbers, TensorSpan tensors) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      const TensorSpec& spec = values[numbers[i]].spec;
      if (tensors[i].shape() != spec.shape || tensors[i].dtype() != spec.dtype) return false;
      if (reads_left[numbers[i]] > 0) live[numbers[i]] = tensors[i];
    }
    return true;
  };
  const auto take = [&](const Numbers& numbers) {
    Tensors tensors;
    for (const size_t number : numbers) {
      if (const Value& value = values[number]; !live[number].defined()) {
        const bool is_copied = value.source == Value::Source::Constant && !value.given.is_literal();
        live[number] = is_copied ? clone(value.given) : value.given;
      }
      tensors.push_back(--reads_left[number] > 0 ? live[number] : std::move(live[number]));
    }
    return tensors;
  };

  if (!give(inputs, arguments)) return std::nullopt;
  for (const Step& step : steps) {
    const Tensors given = take(step.inputs);
    const bool holds = step.guard.defined() ? bytes_of(given[0]) == bytes_of(step.guard)
                                            : give(step.outputs, outputs_of(step, given));
    if (!holds) return std::nullopt;
  }
  return take(outputs);
}

}  // namespace sporeling
