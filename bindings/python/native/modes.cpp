// Calls that run in another mode of the thread: recomputed, packed, watched, in a graph or in a
// precision.

#include <unordered_set>

#include "bind.h"
#include "sporeling/ops/recompute.h"

namespace sporeling::python {
namespace {

Object call_recomputed(PyObject* function) {
  const Recompute noted;
  return call(function, {});
}

/// Has Python pack each value that the tape would save. `pack(value)` gives the function that
/// unpacks it.
class Packing final : public autograd::Recipe {
 public:
  Packing(autograd::Tape& tape, Object pack) : tape_(tape), pack_(std::move(pack)) {}

  bool defer(const Tensor& value, size_t position) override {
    if (!value.defined() || value.is_literal()) return false;
    const detail::Scoped<detail::Mode> plain(detail::mode(), {});
    auto next = std::make_shared<Packing>(tape_, pack_);
    next->unpack_ = call(pack_.get(), {to_python(value).get()});
    next->position_ = position;
    // The tape asks its present recipe for this value. With one for each, each is unpacked when it
    // is read, and freed with its node. This may be the end of `this`.
    tape_.recipe = std::move(next);
    return true;
  }

  void make(autograd::Tape& tape) override {
    const detail::Scoped<detail::Mode> plain(detail::mode(), {});
    tape.deliver(position_, load<Tensor>(call(unpack_.get(), {}).get(), {"unpack_hook", "result"}));
  }

 private:
  autograd::Tape& tape_;
  Object pack_;
  Object unpack_;
  size_t position_ = 0;
};

/// For each `begin_packing` of this thread that has yet to end, its tape and the recipe before it.
thread_local std::vector<  // NOLINT(*-avoid-non-const-global-*)
    std::pair<std::shared_ptr<autograd::Tape>, std::shared_ptr<autograd::Recipe>>>
    outer_recipes;

void begin_packing(PyObject* pack) {
  auto& [tape, outer] = outer_recipes.emplace_back();
  if (detail::mode().tape == nullptr) return;
  tape = detail::mode().tape->shared_from_this();
  outer = std::exchange(tape->recipe, std::make_shared<Packing>(*tape, Object::borrow(pack)));
}

void end_packing() {
  if (outer_recipes.empty()) return;
  const auto [tape, outer] = std::move(outer_recipes.back());
  outer_recipes.pop_back();
  if (tape) tape->recipe = outer;
}

/// Lists the memory from before its time that is read.
class Reads final : public detail::Witness {
 public:
  void saw_read(const Tensor& x) override {
    detail::Storage& storage = x.storage();
    if (storage.birth < era_ && !x.is_literal() && seen_.insert(&storage).second) {
      memory.emplace_back(Tensor::over(x.impl()->storage, DType::UInt8), storage.version);
    }
  }
  void before_kernel(const detail::OpDef& /*op*/, const KernelCall& call,
                     size_t /*count*/) override {
    for (const Tensor& x : call.inputs) saw_read(x);
  }
  void after_kernel(const KernelCall& /*call*/) override {}

  /// Each with its version at the time.
  std::vector<std::pair<Tensor, uint64_t>> memory;

 private:
  uint64_t era_ = detail::Storage::begin_era();
  std::unordered_set<const detail::Storage*> seen_;
};

/// Returns the result, and the memory that was read but not written.
Object call_noting_reads(PyObject* function) {
  Reads reads;
  const detail::Scoped<detail::Witness*> noted(detail::mode().witness, &reads);
  const Object result = call(function, {});
  std::vector<Tensor> unchanged;
  for (const auto& [x, version] : reads.memory) {
    if (x.storage().version == version) unchanged.push_back(x);
  }
  return python::make_tuple(result, unchanged);
}

Object call_in_graph(PyObject* function) {
  const detail::Scoped<bool> inside(detail::mode().in_graph, true);
  return call(function, {});
}

Object call_autocast(PyObject* function, std::optional<DType> dtype, bool selective) {
  const Autocast narrowed(dtype);
  detail::mode().selective = selective;
  return call(function, {});
}

}  // namespace

void bind_modes(PyObject* module) {
  def<call_recomputed>(module, "call_recomputed", "function");
  def<begin_packing>(module, "begin_packing", "pack");
  def<end_packing>(module, "end_packing", "");
  def<call_noting_reads>(module, "call_noting_reads", "function");
  def<call_in_graph>(module, "call_in_graph", "function");
  def<call_autocast>(module, "call_autocast", "function, dtype, selective");
  def<detail::Storage::begin_era>(module, "begin_era", "");
  def<[] { return detail::mode().in_graph; }>(module, "is_in_graph", "");
  def<[] { return detail::mode().autocast; }>(module, "autocast_dtype", "");
  def<[](std::optional<DType> dtype) { return std::exchange(detail::mode().autocast, dtype); }>(
      module, "swap_autocast", "dtype");
}

}  // namespace sporeling::python
