#pragma once

#include "sporeling/nn/cell.h"

namespace sporeling::nn {

/// Parameters with a rate or a decay of their own. What is left out is the optimizer's.
struct ParamGroup {
  Parameters params;
  std::optional<double> lr = std::nullopt;
  std::optional<double> weight_decay = std::nullopt;
};

/// What an optimizer is given: a flat list of parameters, or groups.
struct ParamGroups {
  // NOLINTBEGIN(google-explicit-constructor)
  ParamGroups(Parameters params) : groups(1, ParamGroup{std::move(params)}), is_flat(true) {}
  ParamGroups(std::initializer_list<Parameter> params) : ParamGroups(Parameters(params)) {}
  ParamGroups(std::vector<ParamGroup> given) : groups(std::move(given)) {}
  ParamGroups(std::initializer_list<ParamGroup> given) : groups(given) {}
  // NOLINTEND(google-explicit-constructor)

  std::vector<ParamGroup> groups;
  bool is_flat = false;
};

/// Called with one gradient for each of `parameters()`, it updates them. Each gradient is first
/// divided by `loss_scale`. In a flat list, a name with "beta" or "gamma" in it is not decayed.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  void operator()(TensorSpan gradients);

  /// Those of all the groups, in order.
  const Parameters& parameters() const { return parameters_; }
  /// How many updates have been made.
  int64_t global_step() const { return global_step_; }

  /// The step, the rates and handles to the moving state, under Python's names. It has no weights.
  TensorDict state_dict() const;
  /// Takes its own entries from `values`, which may hold a whole training and may lack the rates.
  /// If one is absent or does not fit, it throws ValueError and changes nothing.
  void load_state_dict(const TensorDict& values);

  /// A schedule may change it between steps, and a group's `lr` and `weight_decay` too.
  double learning_rate;
  std::vector<ParamGroup> param_groups;

 protected:
  /// Parameters that are updated alike.
  struct Batch {
    size_t group;
    bool is_decayed;
    std::vector<size_t> positions{};
    Tensors weights{};
    /// Each has a tensor per weight, which starts as zeros and has at least 32 bits.
    std::vector<Tensors> states{};
  };
  /// Which of Python's two families of optimizers gives the names and the rule of decay.
  enum class Family : uint8_t { Nn, Mint };

  Optimizer(ParamGroups params, double rate, double weight_decay, double loss_scale,
            std::vector<std::string> state_names, Family family = Family::Nn);
  virtual void update(const Batch& batch, TensorSpan gradients, double rate,
                      double decay) const = 0;
  /// What Python's twin keeps besides, and what follows here from the settings and the step.
  virtual TensorDict implied_state() const { return {}; }
  /// A state that is `value` throughout, for each weight.
  TensorDict constant_state(std::string_view name, double value) const;

  double gradient_scale_;

 private:
  /// The moving state and the step.
  TensorDict required_state() const;
  std::string step_name() const { return family_ == Family::Nn ? "global_step" : "state_step"; }
  std::string rate_name(size_t group) const;
  double rate_of(size_t group) const { return param_groups.at(group).lr.value_or(learning_rate); }

  double weight_decay_;
  std::vector<std::string> state_names_;
  Family family_;
  Parameters parameters_;
  std::vector<Batch> batches_;
  int64_t global_step_ = 0;
};

struct MomentumSettings {
  double weight_decay = 0;
  double loss_scale = 1;
  bool use_nesterov = false;
};

/// Keeps `a = momentum * a + g`, and moves each weight by `-learning_rate * a`.
class Momentum : public Optimizer {
 public:
  Momentum(ParamGroups params, double learning_rate, double momentum,
           const MomentumSettings& settings = {});

 private:
  void update(const Batch& batch, TensorSpan gradients, double rate, double decay) const override;
  TensorDict implied_state() const override;

  double momentum_;
  bool nesterov_;
};

struct SGDSettings {
  double learning_rate = 0.1;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double loss_scale = 1;
};

/// With momentum, gradients after the first weigh `1 - dampening`.
class SGD : public Optimizer {
 public:
  explicit SGD(ParamGroups params, const SGDSettings& settings = {});

 private:
  void update(const Batch& batch, TensorSpan gradients, double rate, double decay) const override;
  TensorDict implied_state() const override;

  SGDSettings settings_;
};

struct AdamSettings {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  bool use_nesterov = false;
  double weight_decay = 0;
  double loss_scale = 1;
};

/// The bias is corrected in the rate, so `eps` meets the uncorrected root mean square.
class Adam : public Optimizer {
 public:
  explicit Adam(ParamGroups params, const AdamSettings& settings = {});

 private:
  void update(const Batch& batch, TensorSpan gradients, double rate, double decay) const override;
  TensorDict implied_state() const override;

  AdamSettings settings_;
};

struct AdamWeightDecaySettings {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-6;
  double weight_decay = 0;
};

/// Adam without bias correction, whose weight decay stays out of the moving means.
class AdamWeightDecay : public Optimizer {
 public:
  explicit AdamWeightDecay(ParamGroups params, const AdamWeightDecaySettings& settings = {});

 private:
  void update(const Batch& batch, TensorSpan gradients, double rate, double decay) const override;

  AdamWeightDecaySettings settings_;
};

struct AdamWSettings {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool maximize = false;
};

/// `mint.optim.AdamW`, which is PyTorch's rule. It decays a parameter whatever its name.
class AdamW : public Optimizer {
 public:
  explicit AdamW(ParamGroups params, const AdamWSettings& settings = {});

 private:
  void update(const Batch& batch, TensorSpan gradients, double rate, double decay) const override;
  TensorDict implied_state() const override;

  AdamWSettings settings_;
};

}  // namespace sporeling::nn
