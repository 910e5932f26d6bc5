#include "sporeling/ops/lookup.h"

#include "sporeling/autograd/algebra.h"
#include "sporeling/autograd/query.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/scan.h"
#include "sporeling/ops/sort.h"

namespace sporeling {
namespace {

constexpr std::string_view kLookup = "Lookup";

/// What a lookup's node gives its table. Its inputs are those of `lookup`.
Rows rows_of(Backward& b) {
  Shape shape = b.info(0).shape;
  const int64_t height = std::exchange(shape[0], b.input(1).numel());
  Rows rows = {detail::cheap_reshape(b.input(1), {shape[0]}),
               detail::cheap_reshape(b.grad(), shape), height};
  if (b.input_count() == 2) return rows;
  const Tensor kept = select(nonzero(detail::cheap_reshape(b.input(2), {shape[0]})), 1, 0);
  return {take(rows.indices, kept), take(rows.values, kept), height};
}

}  // namespace

TensorSpecs op::MergeRows::infer(TensorSpan inputs) const {
  const Tensor& values = inputs[0];
  const Tensor& indices = inputs[1];
  if (indices.rank() != 1 || values.rank() == 0 || values.size(0) != indices.numel()) {
    fail<ValueError>(kName, "there must be a row of values for each of a vector of indices, but ",
                     "got values ", values.shape(), " and indices ", indices.shape());
  }
  return {{values.shape(), values.dtype()},
          {indices.shape(), indices.dtype()},
          {indices.shape(), DType::Int64}};
}

Tensors op::MergeRows::backward(Backward& b) { return {take(b.grad(), b.output(2))}; }

Tensors op::MergeRows::compose(TensorSpan inputs) const {
  const Tensor& values = inputs[0];
  const Tensor& indices = inputs[1];
  if (indices.numel() == 0) return {clone(values), clone(indices), cast(indices, DType::Int64)};
  const Tensors sorted = sort(wrap ? where(indices < 0, indices + height, indices) : indices);
  const int64_t rest = indices.numel() - 1;
  const Tensor turns = narrow(sorted[0], 0, 1, rest) != narrow(sorted[0], 0, 0, rest);
  const Tensor runs = cumsum(cast(pad(turns, {1}, {0}), DType::Int64), 0);
  Shape shape = values.shape();
  shape[0] = item(select(runs, 0, rest)).as<int64_t>() + 1;
  const Tensor places = scatter(runs, {&sorted[1], 1}, runs);
  const Tensor sums = zeros(shape, values.dtype(), values.device());
  scatter_into(sums, {&places, 1}, values, {}, ScatterMode::Add);
  return {sums, scatter(narrow(indices, 0, 0, shape[0]), {&runs, 1}, sorted[0]), places};
}

Tensor lookup(const Tensor& table, const Tensor& indices, bool wrap, const Tensor& listed) {
  const auto pick = [&] { return gather(table, {&indices, 1}, {.wrap = wrap}); };
  if (!autograd::is_tracked(table) || !is_floating(table.dtype())) return pick();
  const Tensor picked = [&] {
    const NoGrad unrecorded;
    const Autocast later(std::nullopt);
    return pick();
  }();
  Tensors inputs = {table, stop_gradient(indices)};
  if (listed.defined()) {
    detail::require_shape(kLookup, "listed", listed, indices.shape());
    inputs.push_back(listed);
  }
  const auto rule = [variable = detail::mode().tape->variable_of(table)](Backward& b) {
    const bool recorded = Backward::is_recorded();
    if (auto* parts = recorded ? nullptr : autograd::RowCollector::place_for(variable)) {
      parts->push_back(rows_of(b));
      return Tensors();
    }
    const Tensor total = recorded ? autograd::algebra::filled(b.info(0), 0) : b.accumulator();
    scatter_into(total, Tensors{b.input(1)}, b.grad(), {}, ScatterMode::Add);
    return Tensors{recorded ? total : Tensor()};
  };
  const Tensors recorded =
      autograd::attach_rule(kLookup, inputs, {&picked, 1}, rule, op::always(op::inputs_from(1)));
  return detail::autocast(op::Gather::kName, recorded[0]);
}

Rows merge_rows(std::span<const Rows> parts, bool wrap) {
  const Autocast as_given(std::nullopt);
  const bool narrow = std::ranges::all_of(
      parts, [](const Rows& part) { return part.indices.dtype() == DType::Int32; });
  Tensors indices;
  Tensors values;
  for (const Rows& part : parts) {
    if (!is_integer(part.indices.dtype())) {
      fail<TypeError>(op::MergeRows::kName, "indices must be integers, but got ",
                      part.indices.dtype());
    }
    indices.push_back(cast(stop_gradient(part.indices), narrow ? DType::Int32 : DType::Int64));
    values.push_back(cast(part.values, widened(part.values.dtype())));
  }
  const auto joined = [](const Tensors& all) { return all.size() == 1 ? all[0] : concat(all); };
  const int64_t height = parts[0].height;
  const op::MergeRows op = {height, wrap};
  const Tensors inputs = {joined(values), joined(indices)};
  const Tensors merged = detail::has_kernel<op::MergeRows>(inputs[0].device())
                             ? detail::apply(op, inputs)
                             : op.compose(inputs);
  return {merged[1], cast(merged[0], parts[0].values.dtype()), height};
}

void autograd::algebra::add_rows(Tensor& total, const VariableInfo& table, const RowParts& parts) {
  const DType wide = widened(table.dtype);
  total = total.defined() ? cast(total, wide) : zeros(table.shape, wide, *table.device);
  if (!total.is_sole_owner()) total = clone(total);
  for (const Rows& part : parts) {
    scatter_into(total, {&part.indices, 1}, part.values, {}, ScatterMode::Add);
  }
}

}  // namespace sporeling
