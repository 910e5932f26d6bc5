#include "sporeling/programs/trace.h"

#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"
#include "sporeling/ops/visible.h"

namespace sporeling {
namespace {

using Source = Program::Value::Source;

constexpr int64_t kMostDeadBytes = int64_t{1} << 26;

bool shares_memory(const Tensor& view, const Tensor& x) {
  // A view in the visible layout may lie on a twin of the storage.
  return &view.storage() == &x.storage() || view.impl()->base.get() == x.root().get();
}

}  // namespace

Trace::Trace(TensorSpan inputs, bool is_undoable)
    : is_undoable_(is_undoable), inputs_(inputs.begin(), inputs.end()) {
  for (const Tensor& x : inputs) program_.inputs.push_back(add(Source::Input, x));
}

void Trace::name(const Tensor& weight, std::string name) {
  value_of(weight).name = std::move(name);
}

Tensors Trace::interpret(const detail::Call& call) {
  const detail::OpDef& op = call.op;
  if (op.kind == OpKind::Composite && std::ranges::any_of(call.inputs, autograd::is_tracked)) {
    // The backward pass will read its inner values.
    const detail::Interpreting again(*this);
    return op.perform(call.attributes, call.inputs);
  }
  Program::Step step{.op = &op, .attributes = op.copy_attributes(call.attributes)};
  for (const Tensor& x : call.inputs) step.inputs.push_back(number_of(x));
  for (const Tensor& x : call.inputs.first(op.overwritten_count(call.attributes))) keep_original(x);

  Tensors outputs = detail::apply(call);
  if (op.kind == OpKind::Read) {
    step.guard = outputs[0].is_literal() ? outputs[0] : detail::unseen_clone(outputs[0]);
  } else {
    if (op.kind == OpKind::View) {
      // Each value needs a tensor of its own.
      if (const Tensor& x = call.inputs[0]; outputs[0].is_same(x) && !x.is_literal()) {
        outputs[0] = detail::cheap_reshape(x, x.shape());
      }
      step.shares = shares_memory(outputs[0], call.inputs[0]);
    }
    for (const Tensor& y : outputs) step.outputs.push_back(add(Source::Result, y));
  }
  program_.steps.push_back(std::move(step));
  if (bytes_since_forgetting_ > kMostDeadBytes) forget_the_dead();
  return outputs;
}

Program& Trace::finish(TensorSpan outputs) {
  program_.outputs.clear();
  for (const Tensor& y : outputs) program_.outputs.push_back(number_of(y));
  return program_;
}

void Trace::undo_writes() {
  const detail::Scoped<detail::Mode> plain(detail::mode(), {});
  for (const auto& [storage, bytes] : std::exchange(originals_, {})) {
    copy_into(bytes.first, bytes.second);
  }
}

bool Trace::can_name(const Tensor& x) const {
  if (x.is_literal() || known_.contains(x.impl().get())) return true;
  const detail::Storage& storage = x.storage();
  const auto holds_it = [&](const Tensor& input) { return &input.storage() == &storage; };
  return !(storage.birth >= era_ && storage.computed) && std::ranges::none_of(inputs_, holds_it);
}

size_t Trace::number_of(const Tensor& x) {
  if (x.is_literal()) return add(Source::Constant, x, x);
  if (const auto found = known_.find(x.impl().get()); found != known_.end()) {
    return found->second.number;
  }
  if (!can_name(x)) {
    fail<Error>("trace", "every value must come from calls on the tracing thread, but got a ",
                "tensor of shape ", x.shape(), " that was made in another way");
  }
  const bool is_new = x.storage().birth >= era_;
  return is_new ? add(Source::Constant, x, detail::unseen_clone(x)) : add(Source::Captured, x, x);
}

size_t Trace::add(Source source, const Tensor& x, Tensor given) {
  const size_t number = program_.values.size();
  program_.values.push_back(
      {source, {x.shape(), x.dtype()}, std::move(given), {}, x.strides(), x.device().is_cpu()});
  if (!x.is_literal()) known_[x.impl().get()] = {x, number};
  if (!x.impl()->base) bytes_since_forgetting_ += static_cast<int64_t>(x.storage().bytes);
  return number;
}

void Trace::keep_original(const Tensor& target) {
  if (!is_undoable_ || Tensor(target.root()).storage().birth >= era_) return;
  // The write would first move the tensor to its twin, if it has one.
  detail::settle(target);
  if (originals_.contains(&target.storage())) return;
  const Tensor bytes = Tensor::over(target.impl()->storage, DType::UInt8);
  originals_.emplace(&target.storage(), std::pair{bytes, detail::unseen_clone(bytes)});
}

void Trace::forget_the_dead() {
  // A view keeps its base alive, until the next round.
  while (std::erase_if(known_,
                       [](const auto& entry) { return entry.second.tensor.impl().unique(); }) > 0) {
  }
  bytes_since_forgetting_ = 0;
}

}  // namespace sporeling
