#include "sporeling/nn/optimizers.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "sporeling/nn/settings.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/optimizer.h"
#include "sporeling/ops/view.h"

namespace sporeling::nn {
namespace {

using detail::in_range;

constexpr std::string_view kOptimizer = "Optimizer";

double positive(std::string_view name, double value) {
  if (value > 0) return value;
  fail<ValueError>(kOptimizer, "'", name, "' must be above 0, but got ", value);
}

void require_betas(std::string_view owner, double beta1, double beta2, bool may_be_zero = false) {
  for (const double beta : {beta1, beta2}) {
    if ((beta > 0 || (beta == 0 && may_be_zero)) && beta < 1) continue;
    fail<ValueError>(owner, "the betas must lie between 0 and 1, but got ", beta);
  }
}

bool is_a_norms(const std::string& name) {
  return name.find("beta") != std::string::npos || name.find("gamma") != std::string::npos;
}

Tensor number(double value) { return full({}, value, DType::Float32, cpu_device()); }

}  // namespace

Optimizer::Optimizer(ParamGroups params, double rate, double weight_decay, double loss_scale,
                     std::vector<std::string> state_names, Family family)
    : learning_rate(in_range(kOptimizer, "learning_rate", rate, 0)),
      param_groups(std::move(params.groups)),
      gradient_scale_(1 / positive("loss_scale", loss_scale)),
      weight_decay_(in_range(kOptimizer, "weight_decay", weight_decay, 0)),
      state_names_(std::move(state_names)),
      family_(family) {
  std::unordered_set<const void*> seen;
  for (size_t group = 0; group < param_groups.size(); ++group) {
    in_range(kOptimizer, "lr", rate_of(group), 0);
    in_range(kOptimizer, "weight_decay", param_groups[group].weight_decay.value_or(0), 0);
    std::array<Batch, 2> batches = {Batch{group, true}, Batch{group, false}};
    for (const Parameter& weight : param_groups[group].params) {
      if (!seen.insert(weight.impl().get()).second) {
        fail<ValueError>(kOptimizer, "each parameter must be listed once, but got '", weight.name(),
                         "' twice");
      }
      Batch& batch =
          batches[params.is_flat && family == Family::Nn && is_a_norms(weight.name()) ? 1 : 0];
      batch.positions.push_back(parameters_.size());
      parameters_.push_back(weight);
      batch.weights.push_back(weight);
      batch.states.resize(state_names_.size());
      for (Tensors& state : batch.states)
        state.push_back(cast(zeros_like(weight), widened(weight.dtype())));
    }
    for (Batch& batch : batches) {
      if (!batch.weights.empty()) batches_.push_back(std::move(batch));
    }
  }
  if (parameters_.empty()) fail<ValueError>(kOptimizer, "there must be parameters, but got none");
}

void Optimizer::operator()(TensorSpan gradients) {
  if (gradients.size() != parameters_.size()) {
    fail<ValueError>(kOptimizer, "there must be one gradient for each of the ", parameters_.size(),
                     " parameters, but got ", gradients.size());
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    detail::require_shape(kOptimizer, parameters_[i].name(), gradients[i], parameters_[i].shape());
  }
  for (const Batch& batch : batches_) {
    Tensors of_batch;
    for (const size_t position : batch.positions) of_batch.push_back(gradients[position]);
    const double decay = param_groups.at(batch.group).weight_decay.value_or(weight_decay_);
    update(batch, of_batch, rate_of(batch.group), batch.is_decayed ? decay : 0);
  }
  ++global_step_;
}

std::string Optimizer::rate_name(size_t group) const {
  const std::string own = join_text("learning_rate_group_", group);
  if (family_ == Family::Mint) return parameters_[0].name() + "." + own;
  return param_groups[group].lr ? own : "learning_rate";
}

TensorDict Optimizer::required_state() const {
  const Shape shape = family_ == Family::Nn ? Shape{1} : Shape{};
  TensorDict state = {{step_name(), full(shape, global_step_, DType::Int32, cpu_device())}};
  for (const Batch& batch : batches_) {
    for (size_t kind = 0; kind < state_names_.size(); ++kind) {
      for (size_t i = 0; i < batch.positions.size(); ++i) {
        const std::string& name = parameters_[batch.positions[i]].name();
        if (state.emplace(state_names_[kind] + "." + name, batch.states[kind][i]).second) continue;
        fail<ValueError>(kOptimizer, "its state needs parameters of distinct names, as from one ",
                         "Cell's 'trainable_params', but got '", name, "' twice");
      }
    }
  }
  return state;
}

TensorDict Optimizer::constant_state(std::string_view name, double value) const {
  TensorDict state;
  for (const Parameter& weight : parameters_) {
    state[join_text(name, ".", weight.name())] =
        broadcast_to(full({}, value, widened(weight.dtype()), cpu_device()), weight.shape());
  }
  return state;
}

TensorDict Optimizer::state_dict() const {
  TensorDict state = required_state();
  state.merge(implied_state());
  for (size_t group = 0; group < param_groups.size(); ++group)
    state[rate_name(group)] = number(rate_of(group));
  return state;
}

void Optimizer::load_state_dict(const TensorDict& values) {
  const TensorDict own = required_state();
  TensorDict wanted = values;
  std::erase_if(wanted, [&](const auto& entry) { return !own.contains(entry.first); });
  if (const auto step = wanted.find(step_name());
      step != wanted.end() && step->second.numel() == 1) {
    in_range(kOptimizer, step->first, item(step->second).as<double>(), 0);
  }
  std::map<size_t, double> rates;
  for (size_t group = 0; group < param_groups.size(); ++group) {
    // A rate with an axis is a schedule of Python's.
    if (const auto rate = values.find(rate_name(group));
        rate != values.end() && rate->second.rank() == 0) {
      rates[group] = in_range(kOptimizer, rate->first, item(rate->second).as<double>(), 0);
    }
  }
  detail::write_by_name(own, wanted, true);
  global_step_ = item(own.at(step_name())).as<int64_t>();

  bool has_shared_rate = false;
  for (const auto& [group, rate] : rates) {
    const bool is_shared = !param_groups[group].lr && !std::exchange(has_shared_rate, true);
    // A rate is stored in 32 bits, and one that is unchanged keeps its other digits.
    if (static_cast<float>(rate) == static_cast<float>(rate_of(group))) continue;
    (is_shared ? learning_rate : param_groups[group].lr.emplace()) = rate;
  }
}

Momentum::Momentum(ParamGroups params, double learning_rate, double momentum,
                   const MomentumSettings& settings)
    : Optimizer(std::move(params), learning_rate, settings.weight_decay, settings.loss_scale,
                {"moments"}),
      momentum_(in_range("Momentum", "momentum", momentum, 0)),
      nesterov_(settings.use_nesterov) {}

void Momentum::update(const Batch& batch, TensorSpan gradients, double rate, double decay) const {
  momentum_step(batch.weights, batch.states[0], gradients,
                {.rate = rate,
                 .momentum = momentum_,
                 .weight_decay = decay,
                 .gradient_scale = gradient_scale_,
                 .nesterov = nesterov_});
}

TensorDict Momentum::implied_state() const { return {{"momentum", number(momentum_)}}; }

SGD::SGD(ParamGroups params, const SGDSettings& settings)
    : Optimizer(std::move(params), settings.learning_rate, settings.weight_decay,
                settings.loss_scale, {"accum"}),
      settings_(settings) {
  in_range("SGD", "momentum", settings.momentum, 0);
  in_range("SGD", "dampening", settings.dampening, 0);
  if (settings.nesterov && (settings.momentum == 0 || settings.dampening != 0)) {
    fail<ValueError>("SGD", "'nesterov' needs momentum and no dampening, but got ",
                     settings.momentum, " and ", settings.dampening);
  }
}

void SGD::update(const Batch& batch, TensorSpan gradients, double rate, double decay) const {
  const bool dampened = global_step() > 0 && settings_.momentum > 0;
  momentum_step(batch.weights, batch.states[0], gradients,
                {.rate = rate,
                 .momentum = settings_.momentum,
                 .gain = dampened ? 1 - settings_.dampening : 1,
                 .weight_decay = decay,
                 .gradient_scale = gradient_scale_,
                 .nesterov = settings_.nesterov});
}

TensorDict SGD::implied_state() const {
  TensorDict state = constant_state("stat", global_step() > 0 && settings_.momentum > 0 ? 0 : 1);
  state["momentum"] = number(settings_.momentum);
  return state;
}

Adam::Adam(ParamGroups params, const AdamSettings& settings)
    : Optimizer(std::move(params), settings.learning_rate, settings.weight_decay,
                settings.loss_scale, {"moment1", "moment2"}),
      settings_(settings) {
  positive("eps", settings.eps);
  require_betas("Adam", settings.beta1, settings.beta2);
}

void Adam::update(const Batch& batch, TensorSpan gradients, double rate, double decay) const {
  const auto power = [&](double beta) { return std::pow(beta, global_step() + 1); };
  const Tensor correction = adam_correction(power(settings_.beta1), power(settings_.beta2));
  adam_step(batch.weights, batch.states[0], batch.states[1], gradients,
            {.rate = rate * correction.literal_value().as<double>(),
             .beta1 = settings_.beta1,
             .beta2 = settings_.beta2,
             .epsilon = settings_.eps,
             .weight_decay = decay,
             .gradient_scale = gradient_scale_,
             .nesterov = settings_.use_nesterov});
}

TensorDict Adam::implied_state() const {
  return {{"beta1_power", number(std::pow(settings_.beta1, global_step()))},
          {"beta2_power", number(std::pow(settings_.beta2, global_step()))}};
}

AdamWeightDecay::AdamWeightDecay(ParamGroups params, const AdamWeightDecaySettings& settings)
    : Optimizer(std::move(params), settings.learning_rate, settings.weight_decay, 1,
                {"adam_m", "adam_v"}),
      settings_(settings) {
  positive("eps", settings.eps);
  require_betas("AdamWeightDecay", settings.beta1, settings.beta2);
}

void AdamWeightDecay::update(const Batch& batch, TensorSpan gradients, double rate,
                             double decay) const {
  adam_step(batch.weights, batch.states[0], batch.states[1], gradients,
            {.rate = rate,
             .beta1 = settings_.beta1,
             .beta2 = settings_.beta2,
             .epsilon = settings_.eps,
             .shrink = 1 - (rate * decay)});
}

AdamW::AdamW(ParamGroups params, const AdamWSettings& settings)
    : Optimizer(std::move(params), settings.lr, settings.weight_decay, 1, {"exp_avg", "exp_avg_sq"},
                Family::Mint),
      settings_(settings) {
  in_range("AdamW", "eps", settings.eps, 0);
  require_betas("AdamW", settings.betas[0], settings.betas[1], true);
}

void AdamW::update(const Batch& batch, TensorSpan gradients, double rate, double decay) const {
  const auto [beta1, beta2] = settings_.betas;
  const Tensor& first = batch.weights[0];
  const Tensor step = full({}, global_step() + 1, widened(first.dtype()), first.device());
  const Tensors corrected = corrected_adam(step, rate, beta1, beta2, settings_.eps);
  adam_step(batch.weights, batch.states[0], batch.states[1], gradients,
            {.rate = corrected[0],
             .beta1 = beta1,
             .beta2 = beta2,
             .epsilon = corrected[1],
             .shrink = 1 - (rate * decay),
             .gradient_scale = settings_.maximize ? -1.0 : 1.0});
}

TensorDict AdamW::implied_state() const { return constant_state("max_exp_avg_sq", 0); }

}  // namespace sporeling::nn
