#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "sporeling/autograd/recipe.h"
#include "sporeling/core/mode.h"
#include "sporeling/core/snapshot.h"

namespace sporeling::autograd {

class Backward;

/// Maps the gradients of a node's outputs to one gradient per input. A missing or undefined entry
/// is zero. The engine sums each back to its input's shape and casts it to its dtype.
using Rule = std::function<Tensors(Backward&)>;

/// Sees a variable's complete gradient, and returns the one to carry on with.
using Hook = std::function<Tensor(const Tensor&)>;

/// A set of a node's inputs and outputs. The last bit of each half covers all later positions.
using Values = uint32_t;
constexpr Values input_value(size_t i) { return Values{1} << std::min<size_t>(i, 15); }
constexpr Values output_value(size_t i) { return input_value(i) << 16; }
constexpr Values inputs_from(size_t i) { return 0x10000U - input_value(i); }
inline constexpr Values kIn0 = input_value(0);
inline constexpr Values kIn1 = input_value(1);
inline constexpr Values kIn2 = input_value(2);
inline constexpr Values kOut = output_value(0);
inline constexpr Values kEveryValue = ~Values{0};

/// What the gradient of the first, the second and any later input reads. The tape saves only what
/// the tracked inputs call for.
using Reads = std::array<Values, 3>;
constexpr Reads always(Values values) { return {values, values, values}; }

/// A value's place on a tape. Writing to a tensor makes it stand for a new variable.
using Variable = int32_t;
inline constexpr Variable kConstant = -1;

struct VariableInfo {
  enum class Origin : uint8_t { Result, Leaf, Write };
  Shape shape;
  Device* device;
  DType dtype;
  Origin origin;
};

struct Node {
  std::string_view name;
  Rule rule;
  SmallVector<Variable, 4> inputs;
  Variable first_output = kConstant;
  int32_t output_count = 0;
  /// The values that were saved lie in the tape's list from `first_saved`, inputs first.
  Values saved = 0;
  size_t first_saved = 0;
  size_t saved_count = 0;
};

/// Lets the next query reuse a tape's memory. `malloc` hands a long tape back to the system, and
/// each query would then pay for fresh pages.
template <class T>
struct Recycled {
  using value_type = T;  // NOLINT(readability-identifier-naming)

  Recycled() = default;
  template <class Other>
  explicit Recycled(const Recycled<Other>& /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): a deque also allocates pointers.
  T* allocate(size_t count) { return static_cast<T*>(cpu_device().allocate(count * sizeof(T))); }
  void deallocate(T* block, size_t count) {
    cpu_device().deallocate(static_cast<void*>(block), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const Recycled&) const = default;
};

/// The record of one thread's ops during a gradient query. Nested queries share their outer
/// query's tape, which so records their backward passes too.
///
/// Tensors name their variable by number and do not own the tape. So a tensor that outlives the
/// query keeps nothing alive, and no walk or destructor recurses.
class Tape : public std::enable_shared_from_this<Tape> {
 public:
  Tape();

  /// `kConstant` if the tensor depends on nothing that is differentiated.
  Variable variable_of(const Tensor& tensor) {
    const detail::TensorImpl& impl = *tensor.impl();
    if (impl.base || impl.watchers.load(std::memory_order_relaxed) > 0) return look_up(tensor);
    return marked_variable(impl);
  }

  /// Starts a node, before its op runs. Returns null, and records nothing, if all the inputs are
  /// constant. The caller sets the rule and ends with `finish` or `finish_write`.
  Node* begin(std::string_view name, TensorSpan inputs, const Reads& reads = {});
  /// Marks the first `differentiable` outputs as the node's results.
  void finish(Node& node, TensorSpan outputs, size_t differentiable = 1);
  /// Ends a node whose result was written over `target`, and so over the tensor that it views.
  void finish_write(Node& node, const Tensor& target);
  /// Throws if `target` is, or views, something that a query differentiates with respect to.
  void check_writable(std::string_view op, const Tensor& target);

  /// A new leaf with the value of `source`, through which an outer query's gradient still flows.
  Variable add_leaf(const Tensor& source);
  void mark(const Tensor& tensor, Variable variable);
  /// Makes a tensor that other threads may share stand for `variable`, without marking it.
  /// `kConstant` ends that. Returns the previous setting.
  Variable watch(const Tensor& tensor, Variable variable);
  /// Makes `successor` stand for whatever `tensor` is watched as, for as long as that lasts.
  void pass_on(const Tensor& tensor, const Tensor& successor);
  /// Does nothing for a constant.
  void add_hook(const Tensor& tensor, Hook hook);

  /// The saved value at `position`, made now if it was left to a recipe.
  Tensor saved_value(size_t position);
  void release(size_t position) {
    saved[position].release();
    if (!deferred_.empty()) deferred_.erase(position);
  }
  bool awaits(size_t position) const { return deferred_.contains(position); }
  void deliver(size_t position, Tensor value);

  /// While set, it is offered each value that is to be saved.
  std::shared_ptr<Recipe> recipe;
  /// How many queries are recording.
  int open_queries = 0;
  std::deque<Node, Recycled<Node>> nodes;
  std::deque<detail::Snapshot, Recycled<detail::Snapshot>> saved;
  std::vector<VariableInfo, Recycled<VariableInfo>> variables;
  std::unordered_map<Variable, std::vector<Hook>> hooks;

 private:
  Variable marked_variable(const detail::TensorImpl& impl) const {
    return impl.mark.tape == id_ ? impl.mark.variable : kConstant;
  }
  void save(Node& node, const Tensor& value);
  Variable set_watch(detail::TensorImpl& impl, Variable variable);
  /// Makes what `view` is part of stand for itself with `value` written there.
  void write_through(const Tensor& view, Variable value);
  Variable look_up(const Tensor& tensor);
  Variable add_variable(const Tensor& like, VariableInfo::Origin origin);
  Variable add_node(std::string_view name, Rule rule, SmallVector<Variable, 4> inputs,
                    const Tensor& like, VariableInfo::Origin origin);

  uint64_t id_;
  std::unordered_map<const detail::TensorImpl*, Variable> watched_;
  std::unordered_map<const detail::TensorImpl*, Tensor> successors_;
  std::unordered_map<size_t, std::shared_ptr<Recipe>> deferred_;
};

/// `tensor`, or a copy if a snapshot could not see a write to it coming, as one through NumPy.
Tensor protected_value(const Tensor& tensor);

/// Whether the calling thread's tape follows `tensor`.
inline bool is_tracked(const Tensor& tensor) {
  Tape* tape = detail::mode().tape;
  return tape != nullptr && tape->variable_of(tensor) != kConstant;
}

}  // namespace sporeling::autograd
