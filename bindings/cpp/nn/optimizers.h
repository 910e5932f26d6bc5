#pragma once

#include "sporeling/nn/cell.h"

namespace sporeling::nn {

/// Called with one gradient per parameter, it updates the parameters. Each gradient is first
/// divided by `loss_scale`, and gains `weight_decay * weight` unless the parameter's name has
/// "beta" or "gamma" in it.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  void operator()(TensorSpan gradients);

  const Parameters& parameters() const { return parameters_; }
  /// How many updates have been made.
  int64_t global_step() const { return global_step_; }

  /// A schedule may change it between steps.
  double learning_rate;

 protected:
  /// Parameters that are decayed alike.
  struct Group {
    double weight_decay;
    std::vector<size_t> positions{};
    Tensors weights{};
    /// Each has a tensor per weight, which starts as zeros and has at least 32 bits.
    std::vector<Tensors> states{};
  };

  Optimizer(Parameters params, double rate, double weight_decay, double loss_scale,
            size_t state_count);
  virtual void update(const Group& group, TensorSpan gradients) const = 0;

  double gradient_scale_;

 private:
  Parameters parameters_;
  std::array<Group, 2> groups_;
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
  Momentum(Parameters params, double learning_rate, double momentum,
           const MomentumSettings& settings = {});

 private:
  void update(const Group& group, TensorSpan gradients) const override;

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
  explicit SGD(Parameters params, const SGDSettings& settings = {});

 private:
  void update(const Group& group, TensorSpan gradients) const override;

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
  explicit Adam(Parameters params, const AdamSettings& settings = {});

 private:
  void update(const Group& group, TensorSpan gradients) const override;

  AdamSettings settings_;
};

}  // namespace sporeling::nn
