#include "sporeling/nn/optimizers.h"

#include <algorithm>
#include <cmath>

#include "sporeling/nn/settings.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/optimizer.h"

namespace sporeling::nn {
namespace {

using detail::in_range;

constexpr std::string_view kOptimizer = "Optimizer";

double positive(std::string_view name, double value) {
  if (value > 0) return value;
  fail<ValueError>(kOptimizer, "'", name, "' must be above 0, but got ", value);
}

bool is_decayed(const std::string& name) {
  return name.find("beta") == std::string::npos && name.find("gamma") == std::string::npos;
}

}  // namespace

Optimizer::Optimizer(Parameters params, double rate, double weight_decay, double loss_scale,
                     size_t state_count)
    : learning_rate(in_range(kOptimizer, "learning_rate", rate, 0)),
      gradient_scale_(1 / positive("loss_scale", loss_scale)),
      parameters_(std::move(params)),
      groups_{Group{0}, Group{in_range(kOptimizer, "weight_decay", weight_decay, 0)}} {
  if (parameters_.empty()) fail<ValueError>(kOptimizer, "there must be parameters, but got none");
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& weight = parameters_[i];
    const auto is_weight = [&](const Parameter& other) { return other.is_same(weight); };
    if (std::ranges::count_if(parameters_, is_weight) > 1) {
      fail<ValueError>(kOptimizer, "each parameter must be listed once, but got '", weight.name(),
                       "' twice");
    }
    Group& group = groups_[weight_decay > 0 && is_decayed(weight.name()) ? 1 : 0];
    group.positions.push_back(i);
    group.weights.push_back(weight);
    group.states.resize(state_count);
    for (Tensors& state : group.states) {
      state.push_back(cast(zeros_like(weight), widened(weight.dtype())));
    }
  }
}

void Optimizer::operator()(TensorSpan gradients) {
  if (gradients.size() != parameters_.size()) {
    fail<ValueError>(kOptimizer, "there must be one gradient for each of the ", parameters_.size(),
                     " parameters, but got ", gradients.size());
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    detail::require_shape(kOptimizer, parameters_[i].name(), gradients[i], parameters_[i].shape());
  }
  for (const Group& group : groups_) {
    Tensors of_group;
    for (const size_t position : group.positions) of_group.push_back(gradients[position]);
    if (!of_group.empty()) update(group, of_group);
  }
  ++global_step_;
}

Momentum::Momentum(Parameters params, double learning_rate, double momentum,
                   const MomentumSettings& settings)
    : Optimizer(std::move(params), learning_rate, settings.weight_decay, settings.loss_scale, 1),
      momentum_(in_range("Momentum", "momentum", momentum, 0)),
      nesterov_(settings.use_nesterov) {}

void Momentum::update(const Group& group, TensorSpan gradients) const {
  momentum_step(group.weights, group.states[0], gradients,
                {.rate = learning_rate,
                 .momentum = momentum_,
                 .weight_decay = group.weight_decay,
                 .gradient_scale = gradient_scale_,
                 .nesterov = nesterov_});
}

SGD::SGD(Parameters params, const SGDSettings& settings)
    : Optimizer(std::move(params), settings.learning_rate, settings.weight_decay,
                settings.loss_scale, 1),
      settings_(settings) {
  in_range("SGD", "momentum", settings.momentum, 0);
  in_range("SGD", "dampening", settings.dampening, 0);
  if (settings.nesterov && (settings.momentum == 0 || settings.dampening != 0)) {
    fail<ValueError>("SGD", "'nesterov' needs momentum and no dampening, but got ",
                     settings.momentum, " and ", settings.dampening);
  }
}

void SGD::update(const Group& group, TensorSpan gradients) const {
  const bool dampened = global_step() > 0 && settings_.momentum > 0;
  momentum_step(group.weights, group.states[0], gradients,
                {.rate = learning_rate,
                 .momentum = settings_.momentum,
                 .gain = dampened ? 1 - settings_.dampening : 1,
                 .weight_decay = group.weight_decay,
                 .gradient_scale = gradient_scale_,
                 .nesterov = settings_.nesterov});
}

Adam::Adam(Parameters params, const AdamSettings& settings)
    : Optimizer(std::move(params), settings.learning_rate, settings.weight_decay,
                settings.loss_scale, 2),
      settings_(settings) {
  positive("eps", settings.eps);
  for (const double beta : {settings.beta1, settings.beta2}) {
    if (beta > 0 && beta < 1) continue;
    fail<ValueError>("Adam", "'beta1' and 'beta2' must lie between 0 and 1, but got ", beta);
  }
}

void Adam::update(const Group& group, TensorSpan gradients) const {
  const auto power = [&](double beta) { return std::pow(beta, global_step() + 1); };
  const Tensor correction = adam_correction(power(settings_.beta1), power(settings_.beta2));
  adam_step(group.weights, group.states[0], group.states[1], gradients,
            {.rate = learning_rate * correction.literal_value().as<double>(),
             .beta1 = settings_.beta1,
             .beta2 = settings_.beta2,
             .epsilon = settings_.eps,
             .weight_decay = group.weight_decay,
             .gradient_scale = gradient_scale_,
             .nesterov = settings_.use_nesterov});
}

}  // namespace sporeling::nn
