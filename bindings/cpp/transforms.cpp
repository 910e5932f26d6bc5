#include "sporeling/transforms.h"

#include "sporeling/ops/basics.h"
#include "sporeling/programs/batching/batch.h"
#include "sporeling/programs/batching/rules.h"
#include "sporeling/programs/watch.h"

namespace sporeling {
namespace {

using Axes = std::vector<std::optional<int64_t>>;

void require_like(std::string_view op, std::string_view name, TensorSpan given, TensorSpan models) {
  if (given.size() != models.size()) {
    fail<ValueError>(op, "'", name, "' needs ", models.size(), " tensors, but got ", given.size());
  }
  for (size_t i = 0; i < given.size(); ++i)
    detail::require_shape(op, name, given[i], models[i].shape());
}

Axes axis_per_tensor(std::string_view name, const Axes& given, size_t count) {
  if (given.size() == count) return given;
  if (given.size() != 1)
    fail<ValueError>("vmap", "'", name, "' needs 1 or ", count, " entries, but got ", given.size());
  return Axes(count, given[0]);  // NOLINT(modernize-return-braced-init-list)
}

/// Those of `tensors` that have an axis.
Tensors mapped_among(TensorSpan tensors, const Axes& axes) {
  Tensors mapped;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (axes[i]) mapped.push_back(tensors[i]);
  }
  return mapped;
}

}  // namespace

PullBack::PullBack(const Function& fn, TensorSpan inputs, TensorSpan weights) {
  Tensors arguments;
  for (const Tensor& input : inputs) arguments.push_back(query_->add_argument(input));
  for (const Tensor& weight : weights) query_->add_weight(weight);
  outputs_ = fn(arguments);
  query_->finish(outputs_);
}

Tensors PullBack::operator()(TensorSpan gradients) const {
  require_like("vjp", "gradients", gradients, outputs_);
  return query_->gradients(gradients, true);
}

// The backward pass is linear in the gradient that it starts from, so its own gradient with respect
// to that is the Jacobian, untransposed.
Tensors detail::push_forward(const PullBack& pull_back, TensorSpan inputs, TensorSpan tangents) {
  require_like("jvp", "tangents", tangents, inputs);
  Tensors start;
  for (const Tensor& output : pull_back.outputs()) start.push_back(zeros_like(output));
  return PullBack([&](TensorSpan gradients) { return pull_back(gradients); }, start)(tangents);
}

Tensors detail::map_slices(const PullBack::Function& fn, TensorSpan inputs,
                           const MappedAxes& in_axes, const MappedAxes& out_axes) {
  const Axes along = axis_per_tensor("in_axes", in_axes.axes, inputs.size());
  Tensors wholes(inputs.begin(), inputs.end());
  Dims sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto axis = along[i]) {
      wholes[i] = move_axis(inputs[i], wrap_axis("vmap", *axis, inputs[i].rank()), 0);
      if (!sizes.contains(wholes[i].size(0))) sizes.push_back(wholes[i].size(0));
    }
  }
  if (sizes.size() != 1 || sizes[0] == 0) {
    fail<ValueError>("vmap", "the mapped axes must have one size above 0, but got ", sizes);
  }
  const auto slices_at = [&](int64_t position) {
    Tensors slices = wholes;
    for (size_t i = 0; i < slices.size(); ++i) {
      if (along[i]) slices[i] = select(wholes[i], 0, position);
    }
    return slices;
  };

  const Tensors first = slices_at(0);
  Watch watch(batching::has_rule, false);
  Tensors outputs = [&] {
    const Interpreting watched(watch);
    return fn(first);
  }();
  const Axes places = axis_per_tensor("out_axes", out_axes.axes, outputs.size());
  std::optional<Tensors> found;
  if (const Program* program =
          sizes[0] > 1 ? watch.finish(mapped_among(outputs, places)) : nullptr) {
    found = batching::run_over(*program, mapped_among(first, along), mapped_among(wholes, along));
  }
  if (!found) {
    std::vector<Tensors> columns;
    for (const Tensor& y : mapped_among(outputs, places)) columns.push_back({y});
    for (int64_t position = 1; position < sizes[0]; ++position) {
      const Tensors row = fn(slices_at(position));
      require_like("vmap", "each slice's result", row, outputs);
      for (size_t i = 0; const Tensor& y : mapped_among(row, places)) columns[i++].push_back(y);
    }
    found.emplace();
    for (const Tensors& column : columns) found->push_back(stack(column));
  }
  for (size_t i = 0, next = 0; i < outputs.size(); ++i) {
    if (const auto axis = places[i]) {
      const Tensor& y = (*found)[next++];
      outputs[i] = contiguous(move_axis(y, 0, wrap_axis("vmap", *axis, y.rank())));
    }
  }
  return outputs;
}

}  // namespace sporeling
