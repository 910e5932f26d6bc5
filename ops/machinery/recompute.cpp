#include "sporeling/ops/recompute.h"

#include <deque>
#include <unordered_map>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/layout.h"
#include "sporeling/ops/random.h"

namespace sporeling {
namespace {

using detail::Layout;
using detail::Storage;

constexpr size_t kOutside = ~size_t{0};

/// A tensor on the storage that has the number `slot`, or else on none that the notes can make.
struct Place {
  size_t slot;
  Layout layout;
  DType dtype;

  Place(size_t number, const Tensor& x)
      : slot(number), layout{x.shape(), x.strides(), x.offset()}, dtype(x.dtype()) {}
  Tensor on(const Tensor& x) const {
    return x.alias(layout.shape, layout.strides, layout.offset, dtype);
  }
  Tensor blank(Device& device) const {
    return on(Tensor::empty({element_count("recompute", layout.shape)}, dtype, device));
  }
};

struct Step {
  const detail::OpDef* op;
  std::shared_ptr<const void> attributes;
  Device* device;
  size_t overwritten;
  /// Whether it sets all of input 0 without reading any, which then needs no earlier step.
  bool fills;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  /// The values of the inputs from outside, in order.
  std::deque<detail::Snapshot> given;
  /// What the tape would have saved after this step, and at which positions.
  std::vector<std::pair<Place, size_t>> deferred;
};

bool fills_storage(const Tensor& x) {
  return x.numel() > 0 && x.is_dense() && std::cmp_equal(x.nbytes(), x.storage().bytes);
}

}  // namespace

class Recompute::Notes final : public detail::Witness, public autograd::Recipe {
 public:
  void saw_read(const Tensor& x) override {
    if (reader != nullptr) reader->saw_read(x);
  }

  void before_kernel(const detail::OpDef& op, const KernelCall& call, size_t overwritten) override {
    for (const Tensor& x : call.inputs) saw_read(x);
    const bool sets =
        &op == &detail::definition<op::Copy> || &op == &detail::definition<op::Random>;
    const bool fills = sets && fills_storage(call.inputs[0]);
    const auto is_inner = [&](const Tensor& x) { return slot_of(x) != kOutside; };
    const bool has_use = fills || !call.specs.empty() ||
                         std::ranges::any_of(call.inputs.first(overwritten), is_inner);
    open_ = has_use ? std::make_unique<Step>(&op, op.copy_attributes(call.attributes), &call.device,
                                             overwritten, fills)
                    : nullptr;
    for (size_t i = 0; open_ && i < call.inputs.size(); ++i) {
      const Tensor& x = call.inputs[i];
      open_->inputs.emplace_back(fills && i == 0 ? slot_count_++ : slot_of(x), x);
      if (open_->inputs[i].slot == kOutside)
        open_->given.emplace_back(autograd::protected_value(x));
    }
  }

  void after_kernel(const KernelCall& call) override {
    if (!open_) return;
    for (size_t i = 0; i < open_->overwritten; ++i) know(call.inputs[i], open_->inputs[i].slot);
    for (const Tensor& y : call.outputs) {
      know(y, open_->outputs.emplace_back(fills_storage(y) ? slot_count_++ : kOutside, y).slot);
    }
    steps_.push_back(std::move(open_));
  }

  bool defer(const Tensor& value, size_t position) override {
    const size_t slot = slot_of(value);
    if (slot != kOutside) steps_.back()->deferred.emplace_back(Place(slot, value), position);
    return slot != kOutside;
  }

  void make(autograd::Tape& tape) override {
    const detail::Scoped<detail::Mode> plain(detail::mode(), {});
    // From the end, find the steps that lead to a value that is waited for, and each slot's last.
    std::vector<size_t> last_use(slot_count_, kOutside);
    std::vector<char> needed(steps_.size());
    const auto is_live = [&](const Place& x) {
      return x.slot != kOutside && last_use[x.slot] != kOutside;
    };
    for (size_t i = steps_.size(); i-- > 0;) {
      const Step& step = *steps_[i];
      const auto use = [&](const Place& x) {
        if (x.slot != kOutside && !is_live(x)) last_use[x.slot] = i;
      };
      for (const auto& [place, position] : step.deferred) {
        if (tape.awaits(position)) use(place);
      }
      if (std::ranges::any_of(step.outputs, is_live) ||
          std::ranges::any_of(std::span(step.inputs).first(step.overwritten), is_live)) {
        needed[i] = 1;
        std::ranges::for_each(step.inputs, use);
        std::ranges::for_each(step.outputs, use);
      }
    }

    std::vector<Tensor> slots(slot_count_);
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = *steps_[i];
      if (needed[i] != 0) run(step, slots);
      const auto drop = [&](const Place& x) {
        if (x.slot != kOutside && last_use[x.slot] == i) slots[x.slot] = {};
      };
      for (const auto& [place, position] : step.deferred) {
        if (tape.awaits(position)) tape.deliver(position, place.on(slots[place.slot]));
      }
      for (const auto& entry : step.deferred) drop(entry.first);
      std::ranges::for_each(step.inputs, drop);
      std::ranges::for_each(step.outputs, drop);
    }
  }

  /// The witness around this one, which still learns what is read.
  detail::Witness* reader = nullptr;

 private:
  /// What a storage held when a step last wrote it.
  struct Known {
    size_t slot;
    uint64_t birth;
    uint64_t version;
  };

  size_t slot_of(const Tensor& x) const {
    const Storage& storage = x.storage();
    const auto found = known_.find(&storage);
    const bool holds = found != known_.end() && found->second.birth == storage.birth &&
                       found->second.version == storage.version && !storage.is_exposed();
    return holds ? found->second.slot : kOutside;
  }

  void know(const Tensor& x, size_t slot) {
    known_[&x.storage()] = {slot, x.storage().birth, x.storage().version};
    // A later storage at this address will have another birth.
    Storage::begin_era();
  }

  static void run(const Step& step, std::vector<Tensor>& slots) {
    if (step.fills) slots[step.inputs[0].slot] = step.inputs[0].blank(*step.device);
    Tensors inputs;
    auto given = step.given.begin();
    for (const Place& x : step.inputs) {
      Tensor input = x.slot != kOutside ? x.on(slots[x.slot]) : (given++)->value();
      const bool spared = x.slot == kOutside && inputs.size() < step.overwritten;
      inputs.push_back(spared ? clone(input) : std::move(input));
    }
    const Tensors results = detail::apply(*step.op, step.attributes.get(), inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const Place& y = step.outputs[i];
      if (y.slot == kOutside) continue;
      slots[y.slot] = results[i];
      // The device may lay a result out otherwise, now that a snapshot has been packed.
      if (!same_strides(y.layout.shape, y.layout.strides, results[i].strides())) {
        copy_into(slots[y.slot] = y.blank(*step.device), results[i]);
      }
    }
  }

  std::vector<std::unique_ptr<Step>> steps_;
  std::unique_ptr<Step> open_;
  std::unordered_map<const Storage*, Known> known_;
  size_t slot_count_ = 0;
};

Recompute::Recompute() {
  if (tape_ == nullptr) return;
  notes_ = std::make_shared<Notes>();
  notes_->reader = std::exchange(detail::mode().witness, notes_.get());
  outer_recipe_ = std::exchange(tape_->recipe, notes_);
}

Recompute::~Recompute() {
  if (tape_ == nullptr) return;
  detail::mode().witness = outer_witness_;
  tape_->recipe = std::move(outer_recipe_);
}

}  // namespace sporeling
