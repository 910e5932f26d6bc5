// aclnn has no momentum step, and its Adam serves only the usual case. The rest is composed.

#include "sporeling/ops/optimizer.h"
#include "sporeling/devices/ascend/card.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/math.h"

namespace sporeling::ascend {
namespace {

/// A hyperparameter, for weights that are computed in `dtype`.
class Setting {
 public:
  Setting(const Tensor& given, DType dtype)
      : value_(given.is_literal() ? given : cast(detail::cheap_reshape(given, {}), dtype)) {}

  bool is(double number) const {
    return value_.is_literal() && value_.literal_value().as<double>() == number;
  }
  bool exceeds(double number) const {
    return value_.is_literal() && value_.literal_value().as<double>() > number;
  }
  /// For float32 weights.
  Tensor on(Card& card) const {
    return value_.is_literal() ? card.constant(value_.literal_value(), DType::Float32) : value_;
  }
  Tensor times(const Tensor& x) const { return is(1) ? x : x * value_; }
  Tensor plus(const Tensor& x) const { return x + value_; }
  /// `old * value + fresh * (1 - value)`.
  Tensor blend(const Tensor& old, const Tensor& fresh) const {
    const Tensor rest = value_.is_literal() ? Operand(1 - value_.literal_value().as<double>())
                                            : Operand(1 - value_);
    return times(old) + (fresh * rest);
  }

 private:
  Tensor value_;
};

/// The inputs that concern one weight, as `ops/optimizer.h` lays them out.
struct Group {
  const Tensor& stored(size_t list) const { return inputs[(list * count) + index]; }
  Tensor read(size_t list) const { return widen(stored(list)); }
  Setting setting(size_t position) const {
    return {inputs[(lists * count) + position], widened(stored(0).dtype())};
  }
  /// The last two settings of either step are the weight decay and the gradient's scale.
  Tensor gradient(const Tensor& weight) const {
    const size_t settings = inputs.size() - (lists * count);
    const Setting decay = setting(settings - 2);
    const Tensor scaled = setting(settings - 1).times(read(lists - 1));
    return decay.is(0) ? scaled : scaled + decay.times(weight);
  }

  TensorSpan inputs;
  size_t count;
  size_t lists;
  size_t index;
};

void run_momentum(const op::MomentumStep& op, KernelCall& call) {
  for (size_t i = 0; i < op.count; ++i) {
    const Group group{call.inputs, op.count, 3, i};
    const Setting rate = group.setting(0);
    const Setting momentum = group.setting(1);
    const Setting gain = group.setting(2);
    const Tensor weight = group.read(0);
    const Tensor g = group.gradient(weight);
    const Tensor velocity = momentum.times(group.read(1)) + gain.times(g);
    copy_into(group.stored(0),
              weight - rate.times(op.nesterov ? g + momentum.times(velocity) : velocity));
    copy_into(group.stored(1), velocity);
  }
}

/// aclnn's settings have the weight's dtype, so it needs float32, and betas that leave some digits
/// in their distance from 1.
bool suits_adam_w(const op::AdamStep& op, const Group& group) {
  constexpr double kLargestBeta = 0.9995;
  const auto is_plain = [&](size_t list) {
    const Tensor& x = group.stored(list);
    return x.dtype() == DType::Float32 && x.is_contiguous() && x.numel() > 0;
  };
  return !op.nesterov && std::ranges::all_of(std::array{0, 1, 2}, is_plain) &&
         !group.setting(1).exceeds(kLargestBeta) && !group.setting(2).exceeds(kLargestBeta) &&
         aclnn::adam_w.exists();
}

void run_adam(const op::AdamStep& op, KernelCall& call) {
  for (size_t i = 0; i < op.count; ++i) {
    const Group group{call.inputs, op.count, 4, i};
    const Setting rate = group.setting(0);
    const Setting beta1 = group.setting(1);
    const Setting beta2 = group.setting(2);
    const Setting epsilon = group.setting(3);
    const Setting shrink = group.setting(4);
    const Tensor weight = group.read(0);
    const Tensor g = group.gradient(weight);
    if (suits_adam_w(op, group)) {
      Card& card = Card::of(weight);
      // Powers of 0 turn its bias correction off. Its own decay could not shrink at a rate of 0.
      const Tensor zero = card.constant(0, DType::Float32);
      if (!shrink.is(1)) copy_into(weight, shrink.times(weight));
      aclnn::adam_w(weight, group.stored(1), group.stored(2), zero, zero, rate.on(card), zero,
                    beta1.on(card), beta2.on(card), epsilon.on(card), g, Tensor(), false, false);
      continue;
    }
    const Tensor m = beta1.blend(group.read(1), g);
    const Tensor v = beta2.blend(group.read(2), square(g));
    const Tensor direction = (op.nesterov ? beta1.blend(m, g) : m) / epsilon.plus(sqrt(v));
    copy_into(group.stored(0), shrink.times(weight) - rate.times(direction));
    copy_into(group.stored(1), m);
    copy_into(group.stored(2), v);
  }
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::MomentumStep, run_momentum, kReals>();
  add_kernel<op::AdamStep, run_adam, kReals>();
});

}  // namespace sporeling::ascend
