#include "sporeling/nn/cell.h"

#include <cmath>
#include <unordered_set>

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {

Parameter::Parameter(const Tensor& value, std::string name, bool requires_grad)
    : Tensor(clone(value.alias())), name_(std::move(name)) {
  set_requires_grad(requires_grad);
}

void Parameter::set_data(const Tensor& value) const {
  detail::require_shape("Parameter", "value", value, shape());
  assign(*this, value);
}

namespace {

/// `values`, with a copy of each that a write to `targets` could change.
TensorDict apart_from(const TensorDict& targets, TensorDict values) {
  std::unordered_set<const void*> written;
  for (const auto& [name, target] : targets) written.insert(&target.storage());
  for (auto& [name, value] : values) {
    if (targets.contains(name) && written.contains(&value.storage())) value = clone(value);
  }
  return values;
}

/// Whether a cast to `dtype` does more than round: it wraps, overflows or drops a fraction.
bool narrows(const Tensor& value, DType dtype) {
  if (value.dtype() == dtype) return false;
  const NoGrad unrecorded;
  const auto anywhere = [](const Tensor& mask) { return item(any(mask)).as<bool>(); };
  const Tensor result = cast(value, dtype);
  if (is_floating(dtype) || is_complex(dtype)) {
    // Zero times a finite number is zero, and times any other is NaN.
    return anywhere(logical_and(value * 0 == 0, result * 0 != 0));
  }
  if (anywhere(cast(result, value.dtype()) != value)) return true;
  // What comes back whole may still have changed its sign, or been clamped to the largest integer.
  const int bits = (8 * static_cast<int>(item_size(dtype))) - (dtype < DType::UInt8 ? 1 : 0);
  return anywhere(is_floating(value.dtype()) ? cast(value, DType::Float64) >= std::ldexp(1.0, bits)
                                             : (result < 0) != (value < 0));
}

Tensors values_at(const std::vector<Tensor*>& places) {
  Tensors values;
  for (const Tensor* x : places) values.push_back(*x);
  return values;
}

void put_back(TensorSpan values, const std::vector<Tensor*>& places) {
  for (size_t i = 0; i < places.size(); ++i) *places[i] = values[i];
}

}  // namespace

void detail::write_by_name(const TensorDict& targets, const TensorDict& values, bool strict) {
  constexpr std::string_view kOp = "load_state_dict";
  std::string unmatched;
  for (const auto& [name, parameter] : targets) {
    if (const auto found = values.find(name); found != values.end()) {
      detail::require_shape(kOp, name, found->second, parameter.shape());
      if (narrows(found->second, parameter.dtype())) {
        fail<ValueError>(kOp, "the values of '", name, "' must fit ", parameter.dtype(),
                         ", but got ", found->second.dtype(), " that do not");
      }
    } else {
      unmatched += join_text(" no value for '", name, "',");
    }
  }
  for (const auto& [name, value] : values) {
    if (!targets.contains(name)) unmatched += join_text(" no parameter for '", name, "',");
  }
  if (strict && !unmatched.empty()) {
    unmatched.pop_back();
    fail<ValueError>(kOp, "the names must be the expected ones, but got", unmatched);
  }
  for (const auto& [name, value] : apart_from(targets, values)) {
    if (targets.contains(name)) assign(targets.at(name), value);
  }
}

const nn::Cell*& detail::running_cell() {
  thread_local const nn::Cell* cell = nullptr;
  return cell;
}

namespace nn {

Parameters Cell::get_parameters() const {
  Parameters all;
  collect("", all);
  std::unordered_set<const detail::TensorImpl*> seen;
  std::erase_if(all, [&](const Parameter& p) { return !seen.insert(p.impl().get()).second; });
  return all;
}

Parameters Cell::trainable_params() const {
  Parameters all = get_parameters();
  std::erase_if(all, [](const Parameter& p) { return !p.requires_grad(); });
  return all;
}

TensorDict Cell::state_dict() const {
  TensorDict values;
  for (const Parameter& parameter : get_parameters()) values[parameter.name()] = parameter;
  return values;
}

void Cell::load_state_dict(const TensorDict& values, bool strict) const {
  detail::write_by_name(state_dict(), values, strict);
}

void Cell::set_train(bool mode) {
  training_ = mode;
  for (const auto& [name, child] : children_) child->set_train(mode);
}

std::vector<std::pair<std::string, const Cell*>> Cell::cells_and_names() const {
  std::vector<std::pair<std::string, const Cell*>> all = {{"", this}};
  for (const auto& [name, child] : children_) {
    for (const auto& [path, cell] : child->cells_and_names()) {
      all.emplace_back(path.empty() ? name : join_text(name, ".", path), cell);
    }
  }
  return all;
}

detail::Hooks& Cell::hooks() const {
  if (!reports_calls()) {
    fail<TypeError>("Cell", "a hook needs a Cell that derives from CellOf, but got '", path_,
                    "', which does not");
  }
  if (!hooks_) hooks_ = std::make_shared<detail::Hooks>();
  return *hooks_;
}

HookHandle Cell::register_forward_pre_hook(ForwardPreHook hook) const {
  const int64_t key = hooks().added++;
  hooks_->before[key] = std::move(hook);
  return {hooks_, key};
}

HookHandle Cell::register_forward_hook(ForwardHook hook) const {
  const int64_t key = hooks().added++;
  hooks_->after[key] = std::move(hook);
  return {hooks_, key};
}

// Both go through a copy of the hooks, since one may remove itself.
Tensors Cell::run_pre_hooks(const std::vector<Tensor*>& places) const {
  Tensors inputs = values_at(places);
  for (const auto& [key, hook] : std::map(hooks_->before)) hook(*this, inputs);
  put_back(inputs, places);
  return inputs;
}

void Cell::run_hooks(TensorSpan inputs, const std::vector<Tensor*>& places) const {
  Tensors outputs = values_at(places);
  for (const auto& [key, hook] : std::map(hooks_->after)) hook(*this, inputs, outputs);
  put_back(outputs, places);
}

void Cell::prepend_to_paths(const std::string& name) {
  path_ = path_.empty() ? name : name + "." + path_;
  for (const auto& [own_name, child] : children_) child->prepend_to_paths(name);
}

Parameter& Cell::add(std::string name, Parameter parameter) {
  require_new(name);
  parameter.name_ = name;
  return parameters_.emplace_back(std::move(name), std::move(parameter)).second;
}

Cell& Cell::adopt(std::string name, std::unique_ptr<Cell> child) {
  require_new(name);
  child->prepend_to_paths(path_.empty() ? name : path_ + "." + name);
  return *children_.emplace_back(std::move(name), std::move(child)).second;
}

void Cell::require_new(const std::string& name) const {
  const auto has_name = [&](const auto& member) { return member.first == name; };
  if (name.empty() || name.find('.') != std::string::npos ||
      std::ranges::any_of(parameters_, has_name) || std::ranges::any_of(children_, has_name)) {
    fail<ValueError>("Cell", "a member needs a name of its own with no dot, but got '", name, "'");
  }
}

void Cell::collect(const std::string& prefix, Parameters& all) const {
  for (const auto& [name, parameter] : parameters_) {
    if (parameter.defined()) all.emplace_back(parameter).name_ = prefix + name;
  }
  for (const auto& [name, child] : children_) child->collect(prefix + name + ".", all);
}

Tensor SequentialCell::construct(Tensor x) const {
  for (const auto& step : steps_) x = step(x);
  return x;
}

}  // namespace nn
}  // namespace sporeling
